# The parameters of paths, and others that several routes share. Without `in`, one is in the query.
name:
  name: name
  in: path
  required: true
  schema: { type: string }
  description: The state's name, such as `prod/network`.
pattern:
  name: pattern
  in: path
  required: true
  schema: { type: string }
  description: A state's name, or a pattern such as `prod/*`.
version:
  name: version
  in: path
  required: true
  schema: { type: integer }
  description: The version's number.
refusal:
  name: refusal
  in: path
  required: true
  schema: { type: integer }
  description: The refusal's id.
run:
  name: run
  in: path
  required: true
  schema: { type: string }
  description: The run's number or its id.
job_id:
  name: job
  in: path
  required: true
  schema: { type: string }
  description: The job's id.
token:
  name: token
  in: path
  required: true
  schema: { type: string }
  description: The token's name.
login:
  name: login
  in: path
  required: true
  schema: { type: string }
  description: The login's name.
session:
  name: session
  in: path
  required: true
  schema: { type: string }
  description: The session's name.
provider:
  name: provider
  in: path
  required: true
  schema: { type: string }
  description: The provider's name.
webhook:
  name: webhook
  in: path
  required: true
  schema: { type: string }
  description: The end of the webhook's address, which stands for its repository.
Tfledger-Caller:
  name: Tfledger-Caller
  in: header
  schema: { type: string }
  description: The `revision` from `/v1/whoami`. The request fails with 409 `caller_changed` if the
    caller now has another name or other grants.
Tfledger-Bulk:
  name: Tfledger-Bulk
  in: header
  schema: { type: boolean }
  description: Marks the request as [one of many](protocol.md#reading-every-state) that read every state.
Content-MD5:
  name: Content-MD5
  in: header
  schema: { type: string }
  description: The body's MD5 in base64, which the server then checks.
nearest:
  name: nearest
  schema: { type: boolean }
  description: "`false` skips the search for a [similar name](protocol.md#names-that-match-nothing)."
after:
  name: after
  schema: { type: string }
  description: The `next` of the page before.
page_limit:
  name: limit
  schema: { type: integer }
  description: The most rows of a page, up to 1,000. Any page may have fewer.
prefix:
  name: prefix
  schema: { type: string }
  description: Keeps the names that start with this text, with or without a final asterisk.
exact:
  name: exact
  schema: { type: boolean }
  description: Takes `prefix` as a whole name.
reason:
  name: reason
  schema: { type: string }
  description: The reason, which the server records.
expect:
  name: expect
  schema: { type: integer }
  description: The number of the current version as the caller saw it, or 0 if there was none.
revision:
  name: revision
  schema: { type: string }
  description: The `revision` that the caller [was shown](protocol.md#acting-on-what-was-shown).
fresh:
  name: fresh
  schema: { type: boolean }
  description: First asks the store about every state, in case its objects were changed by other means.
actor:
  name: actor
  schema: { type: string }
  description: Keeps what this actor did. A person's email or name works too.
kind:
  name: kind
  schema: { type: string }
  description: Keeps these kinds, which commas separate.
since:
  name: since
  schema: { type: string }
  description: Keeps what happened at this [time](audit.md#filters) or later.
until:
  name: until
  schema: { type: string }
  description: Keeps what happened before this time.
commit:
  name: commit
  schema: { type: string }
  description: Keeps what came from the commit whose ID starts so.
job:
  name: job
  schema: { type: string }
  description: Keeps what came from this CI job.
from:
  name: from
  schema: { type: string }
  description: The first side.
to:
  name: to
  schema: { type: string }
  description: The second side.
address:
  name: address
  schema: { type: string }
  description: Compares only what is at this address.
diff_limit:
  name: limit
  schema: { type: integer }
  description: The most changes to return.
import_expect:
  name: expect
  required: true
  schema: { type: integer }
  description: The number of the current version, or 0 if there is none.
source:
  name: source
  required: true
  schema: { type: string }
  description: Where the state was kept, in at most 2,048 bytes. The server refuses a URL that has a
    user, and a web address that has a query.
source_id:
  name: id
  required: true
  schema: { type: string }
  description: Which version this is there, with the same limits.
source_time:
  name: time
  schema: { type: string }
  description: When the version was written at the source.
source_actor:
  name: actor
  schema: { type: string }
  description: Who wrote it there.
source_context:
  name: context
  schema: { type: string }
  description: The version's [context](context.md#where-it-is-shown) at the source, as a JSON object.
more:
  name: more
  schema: { type: boolean }
  description: Newer versions will follow. Until they have, the state is
    [half-imported](migration.md#half-imported-states), and can be read only with `?version=N`.
force:
  name: force
  schema: { type: boolean }
  description: The import may replace a current version that did not come from this `source`. The
    server records that.
client_id:
  name: client_id
  required: true
  schema: { type: string, enum: [ terraform-cli ] }
  description: The client's id.
response_type:
  name: response_type
  required: true
  schema: { type: string, enum: [ code ] }
  description: The flow.
redirect_uri:
  name: redirect_uri
  required: true
  schema: { type: string }
  description: It must be `http://localhost:PORT/login`, with a port from 23900 to 23910.
state:
  name: state
  required: true
  schema: { type: string }
  description: A value that the client gets back.
code_challenge:
  name: code_challenge
  required: true
  schema: { type: string }
  description: The hash of the client's `code_verifier`.
code_challenge_method:
  name: code_challenge_method
  required: true
  schema: { type: string, enum: [ S256 ] }
  description: How that hash was made.
