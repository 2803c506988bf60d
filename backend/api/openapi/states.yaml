title: States and their history

routes:
  GET /v1/states:
    id: listStates
    summary: List the states
    parameters:
      - prefix
      - name: all
        schema: { type: boolean }
        description: Adds deleted states, and names that have only refusals or runs.
      - name: refusals
        schema: { type: boolean }
        description: Adds `waiting_refusals`.
      - page_limit
      - after
    reply:
      type: object
      required: [ states, next ]
      properties:
        states: { type: array, items: { $ref: State } }
        next: { $ref: Next }

  GET /v1/states/{name}:
    id: getState
    summary: Get a state's summary
    description: Returns the state with its `waiting_refusals`, even if it is deleted. The answer is 404
      if the name has no version.
    reply: { $ref: State }
    errors: [ no_state ]

  GET /v1/states/{name}/-/versions:
    id: listVersions
    summary: List a state's versions
    description: Lists the versions, newest first, with [what each version and its operation
      changed](audit.md#history). The answer is 404 if the name has no version.
    parameters:
      - name: changes
        schema: { type: boolean }
        description: "`false` leaves out what changed, and then no content has to be read."
      - actor
      - kind
      - since
      - until
      - commit
      - job
      - after
    reply:
      type: object
      required: [ versions, next ]
      properties:
        versions: { type: array, items: { $ref: ListedVersion } }
        next: { $ref: Next }
    errors: [ no_state, no_actor ]

  GET /v1/states/{name}/-/versions/{version}:
    id: getVersion
    summary: Get a version
    reply: { $ref: Version }
    errors: [ no_state, no_version ]

  GET /v1/states/{name}/-/versions/{version}/body:
    id: readVersion
    summary: Read a version's bytes
    reply: { $ref: StateFile }
    headers: [ Tfledger-Version ]
    errors: [ no_state, no_version, purged ]

  GET /v1/states/{name}/-/versions/{version}/resources:
    id: listResources
    summary: List a version's resources and outputs
    parameters:
      - name: filter
        schema: { type: string }
        description: Keeps the addresses that contain this text, in any letter case.
      - name: limit
        schema: { type: integer }
        description: The size of a page, up to 10,000.
      - name: values
        schema: { type: boolean }
        description: Adds the outputs' values. This needs the role `read`.
      - after
    reply:
      type: object
      required: [ resources, next ]
      properties:
        resources: { type: array, items: { $ref: Resource } }
        outputs:
          type: array
          items: { $ref: Output }
          description: All outputs are on the first page.
        next: { $ref: Next }
    errors: [ no_state, no_version, purged, opaque ]

  GET /v1/states/{name}/-/refusals:
    id: listRefusals
    summary: List a state's refusals
    description: The newest comes first.
    parameters:
      - name: advice
        schema: { type: boolean }
        description: Gives each refusal the `advice` that `why` would.
      - after
    reply:
      type: object
      required: [ refusals, next ]
      properties:
        refusals: { type: array, items: { $ref: Refusal } }
        next: { $ref: Next }
    errors: [ no_state ]

  GET /v1/states/{name}/-/refusals/{refusal}:
    id: getRefusal
    summary: Get a refusal
    reply: { $ref: Refusal }
    errors: [ no_state, no_refusal ]

  GET /v1/states/{name}/-/refusals/{refusal}/body:
    id: readRefusal
    summary: Read the bytes of a refused write
    reply: { $ref: StateFile }
    errors: [ no_state, no_refusal, purged ]

  GET /v1/states/{name}/-/why:
    id: explainRefusal
    summary: Explain the latest refusal
    description: Returns the latest refusal with its `advice`. The answer is 404 if no write was refused.
    reply:
      allOf:
        - { $ref: Refusal }
        - type: object
          required: [ others_waiting ]
          properties:
            others_waiting: { type: integer, description: How many other refusals wait. }
    errors: [ no_state, no_refusal ]

  GET /v1/states/{name}/-/events:
    id: listEvents
    summary: List a state's events
    description: The newest comes first.
    parameters: [ after ]
    reply:
      type: object
      required: [ events, next ]
      properties:
        events: { type: array, items: { $ref: Event } }
        next: { $ref: Next }
    errors: [ no_state ]

  GET /v1/states/{name}/-/at:
    id: findVersionAt
    summary: Find the version that was current at a time
    parameters:
      - name: time
        required: true
        schema: { type: string }
        description: The time, in any form that `tfledger rollback --at` takes.
    reply:
      allOf:
        - { $ref: EarlierVersion }
        - type: object
          required: [ at ]
          properties:
            at:
              type: string
              format: date-time
              description: The time as the server understood it.
    errors: [ no_state, no_version ]

  GET /v1/states/{name}/-/check:
    id: checkState
    summary: Test a state against conditions
    description: The answer is 503 if the server cannot ask the lock service.
    parameters:
      - name: lineage
        schema: { type: string }
        description: The lineage that the state must have.
      - name: serial
        schema: { type: integer }
        description: The serial that the state must have.
      - name: unlocked
        schema: { type: boolean }
        description: "`true` requires that the state is not locked."
    reply:
      type: object
      required: [ ok, failures, head ]
      properties:
        ok:
          type: boolean
          description: Whether the state can be read, and meets every condition.
        failures:
          type: array
          items:
            type: object
            required: [ check, message ]
            properties:
              check:
                type: string
                description: The condition, or the error that a read would get.
              message: { type: string, description: What is wrong. }
          description: The conditions that it fails.
        head:
          oneOf:
            - { $ref: Version }
            - { type: "null" }
          description: The current version.

schemas:
  State:
    description: A state has the members of its current version. `version` is 0 if it has none.
    allOf:
      - { $ref: Version }
      - type: object
        required: [ name ]
        properties:
          name: { type: string, description: The state's name. }
          stack: { type: string, description: The stack that the state is bound to. }
          protected_by: { type: string, description: The pattern that protects the state. }
          freeze: { $ref: Lock, description: The state's freeze. }
          holder:
            $ref: Lock
            description: The lock that is held now, or else the freeze.
          waiting_refusals: { type: integer, description: How many refusals are `waiting`. }
          drift:
            $ref: Drift
            description: Only in the list of states, and not for a workspace whose status is `off`.

  ListedVersion:
    description: A version in a state's history.
    allOf:
      - { $ref: Version }
      - { $ref: Counted }
      - type: object
        properties:
          pinned:
            type: boolean
            description: The version is protected from removal.
          operation:
            $ref: Operation
            description: The operation that the version belongs to.

  Counted:
    description: What a version changed, or an operation's net change.
    type: object
    properties:
      changes: { $ref: Counts, description: The numbers of resource instances. }
      gap:
        type: string
        description: Why the content [cannot be read](audit.md#gaps).
      pending:
        type: boolean
        description: The node has not counted the changes yet. Ask again.

  Counts:
    description: How many things were added, changed, removed and moved.
    type: object
    required: [ added, changed, removed, moved ]
    properties:
      added: { type: integer }
      changed: { type: integer }
      removed: { type: integer }
      moved: { type: integer }
      since:
        type: integer
        description: After a [gap](audit.md#gaps), the version that was compared.

  Operation:
    description: All the versions that were [written under one lock](audit.md#operations-and-alarms). It
      is whole even if a page of the list or a filter leaves some of them out.
    allOf:
      - { $ref: Counted }
      - type: object
        required: [ first, last, before ]
        properties:
          first: { type: integer, description: The number of its first version. }
          last: { type: integer, description: The number of its last version. }
          before:
            type: integer
            description: The version that it is compared with, or 0. That is the one before `first`, unless that
              version's record is damaged.
          under_way:
            type: boolean
            description: Its lock is still held. This member is missing with `--store`, and while the lock
              service is down.
          alarm:
            type: object
            required: [ cause, message ]
            properties:
              cause:
                type: string
                enum: [ resources_dropped, lineage, deleted ]
                description: The rule that raised the alarm.
              message: { type: string, description: What happened. }
              dropped:
                type: integer
                description: How many instances were removed, if any.
              resources_before:
                type: integer
                description: How many instances there were before.
            description: The operation looks like an accident.

  EarlierVersion:
    description: A version that a rollback could go back to.
    type: object
    required: [ to, head ]
    properties:
      to: { $ref: Version, description: That version. }
      head: { type: integer, description: The current version's number. }
      warning: { type: string, description: Damage makes the choice uncertain. }

  Resource:
    description: One instance of a resource.
    type: object
    required: [ address, mode ]
    properties:
      address: { type: string, description: The instance's address. }
      type: { type: string, description: The resource's type. }
      module:
        type: string
        description: The module's address, which is empty in the root module.
      provider: { type: string, description: The provider's name. }
      mode:
        type: string
        enum: [ managed, data ]
        description: Whether it is a resource or a data source.

  Output:
    description: One output of the root module.
    type: object
    required: [ name, sensitive ]
    properties:
      name: { type: string, description: The output's name. }
      sensitive: { type: boolean, description: Whether its value is secret. }
      value:
        type: string
        description: With `?values=true`, the value as JSON text, unless it is sensitive.
