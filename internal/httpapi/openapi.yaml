# Served as JSON at /openapi.json, with the aliases and merges written out.
openapi: 3.1.0
info:
  title: Troupe
  version: v1
  summary: Calls, streams and maintenance. Any node takes any request.
  description: >-
    A node with `--certs` takes only TLS and tokens, and each operation names the least role that it needs:
    `read`, `write` or `admin`. A node without takes every request. An unknown or repeated parameter is `invalid`.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers:
  - url: /

components:
  securitySchemes:
    token: {type: http, scheme: bearer, bearerFormat: JWT, description: A token from `troupe token`.}

  parameters:
    group: {name: group, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    groupOrAll:
      {name: group, in: path, required: true, description: "A group, or `*` for all.", schema: {type: string, pattern: '^([A-Za-z0-9_-]{1,64}|\*)$'}}
    groupOrType:
      {name: group, in: path, required: true, description: "A group, or with `entity` the entity's type.", schema: {$ref: "#/components/schemas/Name"}}
    op: {name: op, in: path, required: true, description: The operation., schema: {$ref: "#/components/schemas/Name"}}
    entity: {name: entity, in: query, description: The id of the entity to call., schema: {type: string}}
    timeout:
      name: timeout
      in: query
      description: How long to wait. By default a call or a lookup waits for the call timeout, and a change for 10 minutes.
      schema: {type: string, pattern: '^\+?([0-9.]+(ns|us|µs|μs|ms|s|m|h))+$', examples: [500ms, 2s]}
    traceparent: {name: traceparent, in: header, description: The W3C trace that the call belongs to., schema: {type: string}}
    tracestate: {name: tracestate, in: header, schema: {type: string}}

  requestBodies:
    Payload:
      description: The operation's own JSON, of at most 1 MiB and 1,000 levels.
      content: {application/json: {schema: {}}}
    OneNode:
      required: true
      content:
        application/json:
          schema: {type: object, additionalProperties: false, required: [node], properties: {node: {$ref: "#/components/schemas/Name"}}}

  responses:
    Result: {description: The operation's own JSON., content: {application/json: {schema: {}}}}
    Changed: {description: The change is finished., content: {application/json: {schema: {type: object, maxProperties: 0}}}}
    OK: {description: It is so., content: {application/json: {schema: {type: object, required: [status], properties: {status: {const: ok}}}}}}
    Invalid:
      description: A name, a payload, an option or the method is wrong. Nothing was done.
      content: &invalid {application/json: {schema: {allOf: [&error {$ref: "#/components/schemas/Error"}, {properties: {code: {const: invalid}}}]}}}
    Unauthorized:
      description: The token is missing, wrong, expired or revoked.
      headers: {WWW-Authenticate: {required: true, schema: {type: string, const: Bearer}}}
      content: {application/json: {schema: {allOf: [*error, {properties: {code: {const: unauthorized}}}]}}}
    Forbidden:
      description: The token's role is too weak, the caller is a web page from another origin, or no one may do this.
      content: {application/json: {schema: {allOf: [*error, {properties: {code: {const: forbidden}}}]}}}
    NotFound:
      description: There is no such group, operation, node or profile.
      content: {application/json: {schema: {allOf: [*error, {properties: {code: {const: not_found}}}]}}}
    Rejected:
      description: The processor or the cluster has said no, with its reason. That is final.
      content: {application/json: {schema: {allOf: [*error, {properties: {code: {const: rejected}}}]}}}
    TooLarge:
      description: The request or its answer is past a limit.
      content: {application/json: {schema: {allOf: [*error, {properties: {code: {const: too_large}}}]}}}
    Overloaded:
      description: The node has too much to do. Nothing was done.
      content: {application/json: {schema: {allOf: [*error, {properties: {code: {const: overloaded}}}]}}}
    Unavailable:
      description: There is no leader or no quorum, or the group has halted. Nothing was done.
      content: {application/json: {schema: {allOf: [*error, {properties: {code: {const: unavailable}}}]}}}
    Unknown:
      description: The outcome was not learned, and the request may yet take effect. Repeat a write under the same key.
      content: {application/json: {schema: {allOf: [*error, {properties: {code: {const: unknown}}}]}}}

  schemas:
    Name: {type: string, pattern: "^[A-Za-z0-9_-]{1,64}$"}
    Names: {type: array, items: &name {$ref: "#/components/schemas/Name"}}
    Leader: {type: string, description: "A node's id, or empty while none is known."}
    Count: {type: integer, format: int64, minimum: 0}
    Error:
      type: object
      required: [code, message]
      properties:
        code: {type: string, enum: [invalid, unauthorized, forbidden, not_found, rejected, too_large, overloaded, unavailable, unknown]}
        message: {type: string}
        reasons: {type: array, items: {type: string}, description: The texts of the errors that a rejection wraps.}
    Group:
      type: object
      required: [group, leader, term, members, applied]
      properties:
        group: &group {type: string}
        leader: &leader {$ref: "#/components/schemas/Leader"}
        term: &count {$ref: "#/components/schemas/Count"}
        members: &names {$ref: "#/components/schemas/Names"}
        applied: *count
        error: {type: string, description: "The last failure, until the group recovers from it."}
    RaftEvent:
      type: object
      required: [kind, group, node, leader, epoch, term, index, members, error, time]
      properties:
        kind: {type: string, enum: [leader_start, leader_stop, follow_start, members_changed, snapshot_saved, snapshot_loaded, error, restarted]}
        group: *group
        node: *name
        leader: *leader
        epoch: *count
        term: *count
        index: *count
        members: *names
        error: {type: string}
        time: {type: string, format: date-time}
    Position:
      type: object
      description: A place in a group's log. The epoch rises with a restore or a forced recovery.
      required: [epoch, index]
      properties: {epoch: *count, index: *count}
    Change:
      type: object
      required: [index, key]
      properties:
        index: *count
        key: {type: string}
        value: {description: Any JSON. It is missing if the key is gone.}
    Changes:
      type: object
      description: A page, oldest first. It may be empty.
      required: [changes, next]
      properties:
        changes: {type: array, items: {$ref: "#/components/schemas/Change"}}
        next: {$ref: "#/components/schemas/Position"}
    NodeStatus:
      type: object
      description: A node, and the numbers of groups that it votes in, learns and leads.
      required: [id, address, state, reachable, voting, learning, leading]
      properties:
        id: *name
        address: {type: string}
        state: {type: string, enum: [active, learner, draining, removing]}
        reachable: {type: boolean}
        voting: *count
        learning: *count
        leading: *count
    GroupMembers:
      type: object
      required: [group, leader, voters, learners, leaving, moving, pinned]
      properties:
        group: *group
        leader: *leader
        voters: *names
        learners: *names
        leaving: *names
        moving: {type: boolean}
        pinned: {type: boolean, description: The members were set by hand.}
    Placement:
      type: object
      description: Either voters, perhaps with learners, or auto.
      additionalProperties: false
      properties: {voters: *names, learners: *names, auto: {type: boolean}}
    SnapshotReport:
      type: object
      required: [group, node, index]
      properties: {group: *group, node: *name, index: *count, error: {type: string}}
    ReplicaReport:
      type: object
      required: [group, node, leader, term, members, applied]
      properties:
        group: *group
        node: *name
        leader: *leader
        term: *count
        members: *names
        applied: *count
        error: {type: string, description: Why it does not serve.}
        silent: {type: boolean, description: The node did not answer.}
        empty: {type: boolean, description: It has had no entry yet.}
        halt: {$ref: "#/components/schemas/HaltReport"}
    HaltReport:
      type: object
      description: The command that a replica fails at.
      required: [index, position, op, data, cause, failures]
      properties:
        index: *count
        position: {type: integer}
        op: {type: string}
        data: {type: string, contentEncoding: base64, description: The payload. It is empty in a report on all groups.}
        key: {type: string}
        cause: {type: string}
        failures: *count

  x-shared:
    - &anyone []
    - &read [token: [read]]
    - &write [token: [write]]
    - &admin [token: [admin]]
    - &timeout {$ref: "#/components/parameters/timeout"}
    - &oneGroup {$ref: "#/components/parameters/group"}
    - &groupOrAll {$ref: "#/components/parameters/groupOrAll"}
    - &refusals
      "400": {$ref: "#/components/responses/Invalid"}
      "403": {$ref: "#/components/responses/Forbidden"}
      "429": {$ref: "#/components/responses/Overloaded"}
    - &guarded
      <<: *refusals
      "401": {$ref: "#/components/responses/Unauthorized"}
    - &failures
      <<: *guarded
      "404": {$ref: "#/components/responses/NotFound"}
      "409": {$ref: "#/components/responses/Rejected"}
      "413": {$ref: "#/components/responses/TooLarge"}
      "503": {$ref: "#/components/responses/Unavailable"}
      "504": {$ref: "#/components/responses/Unknown"}
    - &change
      tags: [maintenance]
      security: *admin
      parameters: [*timeout]
      responses: {<<: *failures, "200": {$ref: "#/components/responses/Changed"}}
    - &lookup {tags: [maintenance], security: *read, parameters: [*timeout]}
    - &head
      tags: [status]
      summary: The GET, without its body
      responses: {"200": {description: As for the GET.}, default: {description: As for the GET.}}

paths:
  /v1/groups/{group}/write/{op}:
    parameters: &call
      - $ref: "#/components/parameters/groupOrType"
      - $ref: "#/components/parameters/op"
      - $ref: "#/components/parameters/entity"
      - $ref: "#/components/parameters/traceparent"
      - $ref: "#/components/parameters/tracestate"
      - *timeout
    post:
      operationId: write
      summary: Run a command
      description: The answer comes once the command is on the disks of a majority.
      tags: [calls]
      security: *write
      parameters:
        - name: Idempotency-Key
          in: header
          description: A repeat under this key, of at most 256 bytes, gets the first result for as long as the group's key window.
          schema: {type: string, minLength: 1, maxLength: 256}
        - {name: expect, in: query, description: Reject the command unless the entity is at this version., schema: *count}
        - {name: correlation, in: query, description: Stored with the entity's events., schema: {type: string}}
      requestBody: {$ref: "#/components/requestBodies/Payload"}
      responses: &result {<<: *failures, "200": {$ref: "#/components/responses/Result"}}

  /v1/groups/{group}/read/{op}:
    parameters: *call
    post:
      operationId: read
      summary: Run a query
      tags: [calls]
      security: *read
      parameters:
        - name: consistency
          in: query
          description: "`lease` saves a round trip by trusting clocks, and `stale` needs no leader."
          schema: {type: string, enum: [linearizable, lease, stale], default: linearizable}
      requestBody: {$ref: "#/components/requestBodies/Payload"}
      responses: *result

  /v1/groups/{group}/watch:
    parameters: [*oneGroup]
    get:
      operationId: watch
      summary: Follow a group's changes
      tags: [streams]
      security: *read
      parameters:
        - {name: prefix, in: query, description: Only the keys that start with this., schema: {type: string, maxLength: 4096}}
        - name: after
          in: query
          description: The position to go on from, as EPOCH.INDEX. By default, the present.
          schema: {type: string, pattern: '^([0-9]+\.)?[0-9]+$'}
      responses:
        <<: *failures
        "200":
          description: One object a line, which the schema describes. An error is the last.
          content:
            application/x-ndjson:
              schema: {oneOf: [$ref: "#/components/schemas/Changes", {type: object, required: [error], properties: {error: *error}}]}

  /v1/events:
    get:
      operationId: events
      summary: Follow this node's RaftEvents
      tags: [streams]
      security: *read
      responses:
        <<: *guarded
        "200":
          description: One object a line, which the schema describes. The first ones describe the present.
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/RaftEvent"}}}

  /v1/groups:
    head: {<<: *head, operationId: headGroups, security: *read}
    get:
      operationId: groups
      summary: This node's view of its groups
      tags: [status]
      security: *read
      responses:
        <<: *guarded
        "200": {description: The groups., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Group"}}}}}

  /v1/members:
    get:
      <<: *lookup
      operationId: listNodes
      summary: List the cluster's nodes
      responses:
        <<: *failures
        "200": {description: The nodes., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/NodeStatus"}}}}}

  /v1/members/remove:
    post:
      <<: *change
      operationId: removeNodes
      summary: Remove nodes from the cluster for good
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, additionalProperties: false, required: [nodes], properties: {nodes: *names}}}}

  /v1/members/replace:
    post:
      <<: *change
      operationId: replaceNode
      summary: Remove a node, and give its votes to an heir
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, additionalProperties: false, required: [node, heir], properties: {node: *name, heir: *name}}}}

  /v1/members/drain:
    post: {<<: *change, operationId: drainNode, summary: Move every group off a node, requestBody: {$ref: "#/components/requestBodies/OneNode"}}

  /v1/members/activate:
    post: {<<: *change, operationId: activateNode, summary: "End a node's draining, or call off its removal", requestBody: {$ref: "#/components/requestBodies/OneNode"}}

  /v1/groups/{group}/members:
    parameters: [*groupOrAll]
    get:
      <<: *lookup
      operationId: listMembers
      summary: Where a group is, or is moving to
      responses:
        <<: *failures
        "200": {description: One item a group., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/GroupMembers"}}}}}

  /v1/groups/{group}/inspect:
    parameters: [*groupOrAll]
    get:
      <<: *lookup
      operationId: inspectGroup
      summary: Ask each replica how it is
      responses:
        <<: *failures
        "200": {description: One item a replica., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/ReplicaReport"}}}}}

  /v1/groups/{group}/place:
    parameters: [*groupOrAll]
    post:
      <<: *change
      operationId: placeGroup
      summary: Pin a group to these members, or let the cluster place it
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Placement"}}}}

  /v1/groups/{group}/transfer:
    parameters: [*groupOrAll]
    post:
      <<: *change
      operationId: transferGroup
      summary: Make a node the leader
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, additionalProperties: false, required: [to], properties: {to: *name}}}}

  /v1/groups/{group}/snapshot:
    parameters: [*groupOrAll]
    post:
      <<: *change
      operationId: snapshotGroup
      summary: Have each member save a snapshot
      responses:
        <<: *failures
        "200": {description: One item a replica., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/SnapshotReport"}}}}}

  /v1/groups/{group}/skip:
    parameters: [*oneGroup]
    post:
      <<: *change
      operationId: skipCommand
      summary: Skip the command that has halted a group
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, additionalProperties: false, required: [index], properties: {index: *count}}}}

  /v1/groups/{group}/recreate:
    parameters: [*oneGroup]
    post: {<<: *change, operationId: recreateGroup, summary: "Start a group that a forced recovery has lost again, empty"}

  /v1/backup:
    post:
      operationId: backup
      summary: Save one consistent cut of the cluster
      tags: [maintenance]
      security: *admin
      responses:
        <<: *failures
        "200": {description: The backup. A failure after the first byte breaks the connection., content: {application/octet-stream: {}}}

  /healthz:
    head: {<<: *head, operationId: headHealth, security: *anyone}
    get:
      operationId: health
      summary: Whether the node serves HTTP
      tags: [status]
      security: *anyone
      responses: {<<: *refusals, "200": {$ref: "#/components/responses/OK"}}

  /readyz:
    head: {<<: *head, operationId: headReady, security: *anyone}
    get:
      operationId: ready
      summary: Whether every group has a leader
      description: Only a caller with a token learns why not.
      tags: [status]
      security: *anyone
      responses: {<<: *refusals, "200": {$ref: "#/components/responses/OK"}, "503": {$ref: "#/components/responses/Unavailable"}}

  /metrics:
    head: {<<: *head, operationId: headMetrics, security: *read}
    get:
      operationId: metrics
      summary: This node's metrics
      tags: [status]
      security: *read
      responses: {<<: *guarded, "200": {description: Prometheus' exposition format., content: {text/plain: {}, application/vnd.google.protobuf: {}}}}

  /openapi.json:
    head: {<<: *head, operationId: headDescription, security: *anyone}
    get:
      operationId: description
      summary: This description
      tags: [status]
      security: *anyone
      responses: {<<: *refusals, "200": {description: OpenAPI 3.1., content: {application/json: {schema: {type: object, required: [openapi, paths]}}}}}

  /debug/pprof/{profile}:
    get:
      operationId: profile
      summary: Profile the process
      tags: [maintenance]
      security: *admin
      parameters:
        - {name: profile, in: path, required: true, schema: {type: string, examples: [profile, trace, heap, allocs, goroutine, block, mutex, threadcreate]}}
        - {name: seconds, in: query, description: How long to record., schema: {type: number, exclusiveMinimum: 0}}
        - {name: debug, in: query, description: "Above 0, answer in text.", schema: *count}
        - {name: gc, in: query, description: "Above 0, collect garbage before a heap profile.", schema: *count}
      responses:
        <<: *guarded
        "200": {description: The profile., content: {application/octet-stream: {}, text/plain: {}}}
        "400": {description: A parameter is wrong. Go's profiler says so in text., content: {<<: *invalid, text/plain: {}}}
        "404": {$ref: "#/components/responses/NotFound"}
        "500": {description: Another such profile is being recorded., content: {text/plain: {}}}
