title: The timeline

routes:
  GET /v1/audit:
    id: listTimeline
    summary: List the timeline of all states
    description: Returns [the timeline](audit.md#the-timeline), newest first. It has [reads and
      denials](access-log.md) only if `?kind=` names them.
    parameters:
      - prefix
      - exact
      - actor
      - kind
      - since
      - until
      - commit
      - job
      - page_limit
      - name: format
        schema: { type: string, enum: [ json, csv, spreadsheet ] }
        description: "`csv` and `spreadsheet` return all rows [as one file](audit.md#csv-and-the-api), or
          413 if there are more than 100,000."
      - after
    reply:
      type: object
      required: [ entries, next ]
      properties:
        entries: { type: array, items: { $ref: TimelineRow } }
        next: { $ref: Next }
    alternativeReplyType: text/csv
    errors: [ no_actor, too_large ]

  GET /v1/audit/positions:
    id: listTimelinePositions
    summary: Get the newest position of each journal
    description: A program starts here to [follow the timeline](audit.md#follow-the-timeline).
    parameters: [ prefix, exact, actor, kind, since, until, commit, job ]
    reply:
      type: object
      required: [ positions ]
      properties:
        positions:
          type: object
          additionalProperties: { type: string }
          description: The newest position, by the name of the journal.
    errors: [ no_actor ]

  GET /v1/audit/next:
    id: followTimeline
    summary: Get a journal's rows after a position
    parameters:
      - name: journal
        required: true
        schema: { type: string }
        description: The journal's name.
      - name: after
        schema: { type: string }
        description: The position that you have. Leave it out if you have none.
      - name: limit
        schema: { type: integer }
        description: The most rows to return, up to 1,000.
      - prefix
      - exact
      - actor
      - kind
      - since
      - until
      - commit
      - job
    reply:
      type: object
      required: [ entries, position, more ]
      properties:
        entries:
          type: array
          items: { $ref: TimelineRow }
          description: The rows, oldest first.
        position: { type: string, description: The position to keep. }
        more: { type: boolean, description: Whether to ask again at once. }

  GET /v1/kinds:
    id: listKinds
    summary: List the groups by which the web page filters the timeline
    reply:
      type: object
      required: [ filters ]
      properties:
        filters:
          type: array
          items:
            type: object
            required: [ label, kinds ]
            properties:
              label: { type: string, description: The group's name. }
              kinds:
                type: array
                items: { type: string }
                description: The kinds that it has.
          description: The groups.

schemas:
  TimelineRow:
    description: A version, an event, or something else that the server recorded. [The
      timeline](audit.md#the-timeline) lists the kinds.
    allOf:
      - { $ref: Authorship }
      - { $ref: Content }
      - { $ref: VersionDetails }
      - { $ref: EventDetails }
      - { $ref: AccessDetails }
      - type: object
        required: [ journal ]
        properties:
          journal: { type: string, description: Where the store keeps the row. }
          kind:
            type: string
            description: What happened. A later release may add kinds.
          state:
            type: string
            description: The state that the row is about, if any.
          version:
            type: integer
            description: The number of the version that was written or read.
          id:
            type: integer
            description: The row's number in its journal, unless it is a version.
          run_number: { type: integer, description: The run that the row is about. }
          status:
            type: string
            description: The status that the run had afterwards.
          name:
            type: string
            description: The token, login or session that the row is about.
          grants: { type: array, items: { type: string }, description: Its grants. }
          expires: { type: string, format: date-time, description: When it expires. }
          repository: { type: string, description: The repository whose webhook got a secret. }
          old_secret_expires:
            type: string
            format: date-time
            description: When a rotated token's old secret expires.
          person: { type: string, description: Whose login or session it is. }
          description: { type: string, description: The login's description. }
          stack: { type: string, description: The stack that a state was bound to. }
          damaged:
            type: integer
            description: The damaged change that an admin accepted.
          changed:
            type: array
            items: { type: string }
            description: The settings of a workspace that changed, with variables as `terraform.KEY` or
              `env.KEY`.
          settings:
            $ref: WorkspaceSettings
            description: The settings after the change, without the values of variables.
          source:
            type: string
            description: Where `migrate` took the settings from, or the copy that a repair read.
          repaired:
            type: object
            additionalProperties: { $ref: Ranges }
            description: The objects that a repair put back, by the name of their journal.
          entries:
            $ref: Ranges
            description: The stored changes whose variables were purged.
          of_journal: { type: string, description: The journal that went back in time. }
          lost_head:
            type: integer
            description: The highest number that this journal had.
          losses:
            type: array
            items:
              type: array
              items: { oneOf: [ { type: string }, { type: integer } ] }
            description: What an admin accepted as lost, each as `[journal, head, lost_head]`, for the first
              1,000 journals.

  AccessDetails:
    description: The members of a read, a denial or a gap. [The access log](access-log.md) explains
      their values.
    type: object
    properties:
      row:
        type: integer
        description: The row's number within its batch, whose number is `id`.
      count:
        type: integer
        description: How many requests, losses or repaired objects the row stands for.
      last_time:
        type: string
        format: date-time
        description: When the last of them came.
      merged:
        type: boolean
        description: The row stands for requests that differed in their details.
      way: { type: string, description: What the request came from. }
      what: { type: string, description: What the caller got. }
      last_version:
        type: integer
        description: The last version that was read, if there were several.
      route: { type: string, description: The route that was denied. }
      cause: { type: string, description: Why the log has a gap. }
      node: { type: string, description: The node whose rows are missing. }
