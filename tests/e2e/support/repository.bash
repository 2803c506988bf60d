# shellcheck shell=bash

# repository_new FOLDER REMOTE: a Git repository with one commit on main. Nothing contacts REMOTE.
repository_new() {
    require_program git
    git init -q -b main "$1"
    git -C "$1" config user.name Ann
    git -C "$1" config user.email ann@example.com
    git -C "$1" remote add origin "$2"
    git -C "$1" commit -q --allow-empty -m first
}
