title: Workspace settings

routes:
  GET /v1/workspaces:
    id: listWorkspaces
    summary: List the workspaces
    description: The list is sorted by name, and does not have the variables' values.
    parameters:
      - prefix
      - name: registered
        schema: { type: boolean }
        description: Leaves out the states that were only ever written through the http backend.
      - page_limit
      - after
    reply:
      type: object
      required: [ workspaces, next ]
      properties:
        workspaces: { type: array, items: { $ref: Workspace } }
        next: { $ref: Next }

  GET /v1/states/{name}/-/workspace:
    id: getWorkspace
    summary: Get a workspace
    description: The caller needs `read` to see the variables' values. No answer contains a sensitive value.
    reply: { $ref: Workspace }
    errors: [ no_workspace, renamed ]

  POST /v1/states/{name}/-/workspace:
    id: changeWorkspace
    summary: Change or create a workspace
    description: |-
      Changes the members that the body names, and creates the workspace if there is none. The body has at most 64 KiB.

      ```json
      {"mode": "remote", "variables": [{"key": "region", "value": "eu-west-1"},
                                       {"key": "OLD", "category": "env", "remove": true}]}
      ```
    parameters: [ revision ]
    body: { allOf: [ { $ref: WorkspaceEdit }, { $ref: Reason } ] }
    bodyIsOptional: true
    reply:
      allOf:
        - { $ref: Workspace }
        - type: object
          required: [ created ]
          properties:
            created: { type: boolean, description: Whether the workspace is new. }
    errors: [ no_variable, forge, changed, renamed ]

  POST /v1/states/{name}/-/workspace/import:
    id: importWorkspace
    summary: Import a workspace's settings
    description: Applies the [rules of a migration](migration.md#workspaces-settings). The body has at
      most 4 MiB.
    body:
      allOf:
        - { $ref: Reason }
        - type: object
          required: [ source ]
          properties:
            source: { type: string, description: Where the settings come from. }
            settings:
              $ref: WorkspaceEdit
              description: Settings that are left out stay as they are, and `variables` must list all that the
                source has.
    reply:
      type: object
      required: [ created, changed, kept, missing, refused ]
      properties:
        created: { type: boolean, description: Whether the workspace is new. }
        changed:
          type: array
          items: { type: string }
          description: The names of what changed.
        kept:
          type: array
          items: { type: string }
          description: The names of what kept the value that it has here.
        missing:
          type: array
          items: { type: string }
          description: The names of the variables that lack a value.
        refused:
          type: array
          items: { type: string }
          description: The reasons why others were refused.

  POST /v1/states/{name}/-/workspace/purge:
    id: purgeVariables
    summary: Remove the earlier values of the variables
    description: See [Variables](retention.md#variables).
    parameters: [ revision ]
    body: { allOf: [ { $ref: Reason }, { $ref: DryRun } ] }
    bodyIsOptional: true
    reply:
      allOf:
        - { $ref: Removal }
        - type: object
          required: [ dry_run, entries, damaged, runs, revision ]
          properties:
            dry_run: { type: boolean, description: Whether this was a dry run. }
            entries:
              type: array
              items: { type: integer }
              description: The numbers of the stored changes that were purged.
            damaged:
              type: array
              items: { type: integer }
              description: The numbers of those that could not be read.
            runs:
              type: array
              items: { type: integer }
              description: The numbers of the runs that were purged.
            revision:
              type: string
              description: After a dry run, the value for `?revision=`.
    errors: [ no_workspace, changed, protected ]

  POST /v1/workspaces/accept:
    id: acceptDamagedSettings
    summary: Go on without a damaged change to the settings
    description: See [Damage](damage.md#workspace-settings). The answer is 409 `changed` if `entry` is
      not the number that the error named.
    body:
      allOf:
        - { $ref: Reason }
        - type: object
          required: [ entry ]
          properties:
            entry: { type: integer, description: The number of the damaged change. }
    reply:
      type: object
      required: [ accepted ]
      properties:
        accepted: { type: integer, description: The same number. }
    errors: [ changed ]

  GET /v1/features:
    id: getFeatures
    summary: Ask which features the server has turned on
    reply:
      type: object
      required: [ runs, encryption ]
      properties:
        runs: { type: boolean, description: Whether it has remote runs. }
        encryption: { type: boolean, description: Whether it encrypts what it stores. }

schemas:
  WorkspaceSettings:
    description: What can be set for a workspace.
    type: object
    properties:
      mode:
        type: string
        description: "`local` or `remote`. A server without `--runs` answers 400 to `remote`."
      binary:
        type: string
        description: The client that runs use, `terraform` or `tofu`. An empty value allows any.
      binary_version:
        type: string
        description: That client's version. An empty value allows any.
      working_directory:
        type: string
        description: The folder in which runs work, relative to the uploaded configuration.
      check_before_apply:
        type: boolean
        description: Whether a plan that has waited is [checked for outside changes](plans.md#the-check-before-an-apply) before it is applied. The default is `true`.
      separate_approver:
        type: boolean
        description: If it is `true`, whoever started a run or uploaded its configuration cannot confirm it.
      drift_every:
        type: string
        description: How often it is [checked for drift](drift.md), such as `24h`, or empty.
      repository:
        type: string
        description: The web address of the Git repository from which runs start, or empty.
      branch: { type: string, description: The branch of that repository which the workspace follows. }
      paths:
        type: array
        items: { type: string }
        description: The files and folders, besides the working directory, whose changes start a run.
      plan_pull_requests:
        type: boolean
        description: Whether pull requests are planned, which runs their code with the workspace's variables.
      reads:
        type: array
        items: { type: string }
        description: Patterns of other states that the workspace's runs may read. A caller can add only
          states that it may read itself.
      project: { type: string, description: The project's name. }
      tags: { type: array, items: { type: string }, description: The tags. }
      tag_bindings:
        type: object
        additionalProperties: { type: string }
        description: The tags that have values.
      variables:
        type: array
        items: { $ref: Variable }
        description: The variables.

  WorkspaceEdit:
    description: A change to the [settings](api.md#workspacesettings). Each member replaces the old one,
      and `null` unsets it.
    type: object
    properties:
      mode: { type: [ string, "null" ] }
      binary: { type: [ string, "null" ] }
      binary_version: { type: [ string, "null" ] }
      working_directory: { type: [ string, "null" ] }
      check_before_apply: { type: [ boolean, "null" ] }
      separate_approver: { type: [ boolean, "null" ] }
      drift_every: { type: [ string, "null" ], description: "From `1m` to `365d`, or `off`." }
      repository:
        type: [ string, "null" ]
        description: Unsetting it also unsets `branch`, `paths` and `plan_pull_requests`.
      branch: { type: [ string, "null" ] }
      paths: { type: [ array, "null" ], items: { type: string } }
      plan_pull_requests: { type: [ boolean, "null" ] }
      forge_token:
        type: [ string, "null" ]
        description: The token for the repository's forge. No answer contains it, and a change of `repository` drops it.
      reads: { type: [ array, "null" ], items: { type: string } }
      project: { type: [ string, "null" ] }
      tags: { type: [ array, "null" ], items: { type: string } }
      tag_bindings:
        type: [ object, "null" ]
        additionalProperties: { type: string }
      variables:
        type: [ array, "null" ]
        items:
          allOf:
            - { $ref: Variable }
            - type: object
              properties:
                remove:
                  type: boolean
                  description: Removes the variable, which must exist.
        description: 'Only this member is merged: the server finds each variable by its key and category,
          and keeps what the change leaves out. It refuses `"sensitive": false` unless a new value
          comes with it.'

  Variable:
    description: A variable of a workspace.
    type: object
    required: [ key ]
    properties:
      key: { type: string, description: Its name. }
      category:
        type: string
        enum: [ terraform, env ]
        description: Whether it is a variable of the configuration, which is the default, or of the environment.
      hcl: { type: boolean, description: Whether the value is written in HCL. }
      sensitive: { type: boolean, description: Whether the value is secret. }
      value: { type: string, description: The value. }

  Workspace:
    description: A workspace. Its `mode` is the mode in force.
    allOf:
      - { $ref: WorkspaceSettings }
      - type: object
        required: [ name, own_mode, runs, revision ]
        properties:
          name: { type: string, description: The state's name. }
          own_mode:
            type: string
            description: The mode that was set for this workspace, or empty.
          runs:
            type: boolean
            description: Whether the server has runs turned on.
          revision: { type: string, description: The value for `?revision=`. }
          variables_at:
            type: integer
            description: The number of the stored change that has the variables' values, as a purge lists it in
              `entries`. It comes only with the values.
          git: { $ref: GitStatus, description: "Only if it is tied to a repository, and the server has runs turned on." }
          has_forge_token: { type: boolean, description: It has a token for its repository's forge. }
          doubted:
            type: boolean
            description: A [damaged change](damage.md#workspace-settings) may have affected these settings.
          warning:
            type: string
            description: Explains `doubted`, or says that the values cannot be read.
