/* Clients that behave as Terraform and OpenTofu do, and record each request. */
#pragma once

/* A thread's function. Takes a `struct player`, and returns when the run is over. */
void *client_play(void *player);
