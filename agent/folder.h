/* The agent's folder. It has a folder for each job under way, which is locked while its agent
 * lives, and the states that the server has yet to take. Several agents can share one. */
#pragma once

#include "base/file.h"
#include "base/log.h"

/* The parts of a job's folder. */
#define FOLDER_WORK "work"   /* The configuration and the plan: what an apply needs. */
#define FOLDER_GIVEN "given" /* The client's settings and the variables; a run only reads them. */
#define FOLDER_HOME "home"
#define FOLDER_TMP "tmp"

enum {
    STATE_MAX_BYTES = 2000 * 1000 * 1000
};

struct job_folder {
    char *home; /* The agent's folder. */
    char *path;
    struct descriptor root;
    const struct log *log;
};

/* Borrows `log`. */
enum status job_folder_init(struct job_folder *folder, const char *home, const struct log *log,
                            struct error *err);

/* Removes it, unless it holds a state that cannot be saved. Zeroed is fine. */
void job_folder_release(struct job_folder *folder);

/* Comes before an apply in `directory`, a path in the folder. From here on, a state that the client
 * leaves there outlives the folder, even if the agent is killed. */
enum status job_folder_expect_state(const struct job_folder *folder, const char *directory,
                                    const char *run, const char *state_name, struct error *err);

struct left_state {
    struct buf body;
    char *path; /* Where it is on disk. */
};

void left_state_release(struct left_state *state);

/* Moves the state that the client could not write to a lasting file, which the caller removes once
 * the server has it. ST_ABSENT: there is none. After another failure it stays where it was, and
 * `state` has what is known of it. */
enum status job_folder_save_state(const struct job_folder *folder, struct left_state *state,
                                  struct error *err);

/* Removes the folders of dead agents' jobs, and logs each state that is left on disk. */
void job_folders_sweep(const char *home, const struct log *log);
