# Two nodes on MinIO and Redis, for a trial on one machine. Untested: it has not been run.
# docs/reference/nodes.md has the steps. The three secrets have no default.

x-node: &node
  build: .
  environment:
    TFLEDGER_STORE: s3://states/tfledger
    TFLEDGER_LOCKS: redis://redis:6379
    TFLEDGER_REQUIRE_LOCK: "on"
    TFLEDGER_INDEX_DIR: memory
    # The ports are published on loopback only.
    TFLEDGER_ALLOW_PLAIN_HTTP: "on"
    TFLEDGER_ADMIN_TOKEN: ${TFLEDGER_ADMIN_TOKEN:?set it in .env}
    TFLEDGER_REDIS_PASSWORD: ${REDIS_PASSWORD:?set it in .env}
    AWS_ENDPOINT_URL: http://minio:9000
    AWS_ACCESS_KEY_ID: tfledger
    AWS_SECRET_ACCESS_KEY: ${MINIO_PASSWORD:?set it in .env}
  depends_on: [minio, redis]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits:
    core: 0

x-server: &server
  <<: *node
  restart: unless-stopped
  stop_grace_period: 11m
  healthcheck:
    test: [CMD, curl, -fsS, "http://127.0.0.1:8080/readyz"]

services:
  # Run once, by hand. Were it part of every start, a lost volume would be served as empty.
  init:
    <<: *node
    command: [init]
    profiles: [init]

  node1:
    <<: *server
    ports: ["127.0.0.1:8080:8080"]

  node2:
    <<: *server
    ports: ["127.0.0.1:8081:8080"]

  minio:
    image: ${MINIO_IMAGE:-minio/minio:RELEASE.2025-01-20T14-49-07Z}
    # A folder is a bucket.
    entrypoint: [sh, -c, "mkdir -p /data/states && exec minio server /data"]
    environment:
      MINIO_ROOT_USER: tfledger
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD:?set it in .env}
    volumes: ["minio:/data"]
    restart: unless-stopped

  redis:
    image: redis:7
    user: redis
    # The password goes in on standard input, to keep it off the command line.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<END
        requirepass "$$REDIS_PASSWORD"
        appendonly yes
        appendfsync always
        maxmemory-policy noeviction
        END
    environment:
      REDIS_PASSWORD: ${REDIS_PASSWORD:?set it in .env}
    volumes: ["redis:/data"]
    restart: unless-stopped

volumes:
  minio:
  redis:
