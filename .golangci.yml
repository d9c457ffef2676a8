version: "2"

run:
  build-tags: [look, redis8, snapshot, valkey]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [steward]

linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - gocyclo
    - intrange
    - misspell
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    gocyclo:
      min-complexity: 20
    errcheck:
      exclude-functions: [crypto/rand.Read]
    depguard:
      rules:
        asynq:
          files: ["!$test", "!**/internal/queue/**"]
          deny: [{ pkg: github.com/hibiken/asynq, desc: only internal/queue knows asynq }]
        echo:
          files: ["!**/internal/server/**", "!**/bench/**"]
          deny:
            - { pkg: github.com/labstack/echo, desc: only internal/server knows Echo }
            - { pkg: github.com/danielgtaylor/huma, desc: only internal/server knows huma }
        redis:
          files: ["!$test", "!**/internal/{redisops,queue,demo,testkit}/**", "!**/bench/**"]
          deny: [{ pkg: github.com/redis/go-redis, desc: commands go through internal/redisops }]
        sql:
          files: ["!$test", "!**/internal/{store,pgconfig,testkit}/**", "!**/migrations/**", "!**/internal/jobs/tagindex/sql.go", "!**/bench/**"]
          deny: [{ pkg: database/sql$, desc: Steward's SQL is in internal/store }]
        foundations:
          files: ["!$test", "**/internal/{redisops,store,table,calendar,glob}/*.go"]
          list-mode: lax
          allow: [steward/migrations, steward/internal/message, steward/internal/problem, steward/internal/words, steward/internal/keyname, steward/internal/access, steward/internal/loop, steward/internal/pgconfig]
          deny: [{ pkg: steward/, desc: the foundations know nothing of each other or of what is built on them }]
        keyspace:
          files: ["!$test", "**/internal/{keyspace,summary}/*.go"]
          deny: [{ pkg: steward/internal/runner, desc: the runner is built on these }, { pkg: steward/internal/store, desc: they keep nothing }]
        runner:
          files: ["!$test", "**/internal/runner/*.go"]
          deny:
            - { pkg: steward/internal/queue, desc: the runner is given a way to enqueue }
            - { pkg: steward/internal/notify, desc: the runner is given a way to notify }
            - { pkg: steward/internal/schedule, desc: triggers are built on the runner }
            - { pkg: steward/internal/inbox, desc: triggers are built on the runner }
        features:
          files: ["!$test", "**/internal/**", "!**/internal/{jobs,manifest,app,server,command,demo,testkit}/**"]
          deny: [{ pkg: steward/internal/jobs, desc: "the runner, the triggers and the outbox know no feature" }]
        siblings:
          files: ["!$test", "**/internal/jobs/*/*.go"]
          deny: [{ pkg: steward/internal/jobs, desc: features meet only in their list }]
        services:
          files: ["!$test", "**/internal/**", "!**/internal/{server,command,demo,testkit}/**"]
          deny:
            - { pkg: steward/internal/app, desc: services are wired by internal/app and do not know it }
            - { pkg: steward/internal/server, desc: services do not know who calls them }
  exclusions:
    presets: [std-error-handling]
