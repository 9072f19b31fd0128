# Shipyard as separate services. `make compose-up` builds the image and starts it; see docs/reference/operations.md.
name: shipyard

x-shipyard: &shipyard
  image: ${SHIPYARD_IMAGE:-shipyard:local}
  restart: unless-stopped
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  depends_on:
    keys: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, /usr/local/bin/shipyard, ready, "127.0.0.1:18289"]
    interval: 5s
    start_period: 2m

x-settings: &settings
  SHIPYARD_HOME: /tmp/home
  SHIPYARD_LISTEN: 0.0.0.0:18281
  SHIPYARD_OPS_LISTEN: 0.0.0.0:18289
  SHIPYARD_REGISTRY_ADDRESS: registry:18281
  SHIPYARD_CLUSTER_KEY_FILE: /secrets/cluster/cluster.key
  SHIPYARD_PUBLIC_URL: ${SHIPYARD_PUBLIC_URL:-http://127.0.0.1:${SHIPYARD_PORT:-18280}}
  SHIPYARD_LOG:
  OTEL_EXPORTER_OTLP_ENDPOINT:
  OTEL_EXPORTER_OTLP_PROTOCOL:

x-events: &events
  SHIPYARD_NATS_URL_FILE: /secrets/events/url

# This is the default of the image for 18. Older ones would keep their data outside the named volume.
x-postgres-data: &postgres-data
  PGDATA: /var/lib/postgresql/18/docker

x-postgres: &postgres
  image: ${POSTGRES_IMAGE:-postgres:18}
  restart: unless-stopped
  stop_signal: SIGINT
  shm_size: 512m
  depends_on:
    secrets: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
    interval: 2s
    start_period: 2m

services:
  front:
    <<: *shipyard
    command: [serve, front]
    environment: *settings
    env_file: [{path: sign-in.env, required: false}]
    # To scale it, give a range, and set SHIPYARD_PUBLIC_URL.
    ports: ["127.0.0.1:${SHIPYARD_PORT:-18280}:18281"]
    volumes: ["cluster-key:/secrets/cluster:ro"]

  registry:
    <<: *shipyard
    command: [serve, registry]
    environment:
      <<: [*settings, *events]
      SHIPYARD_HOME: /secrets/registry
      SHIPYARD_DATABASE_URL_FILE: /secrets/registry/database-url
      SHIPYARD_AUDIT_NATS_URL_FILE: /secrets/registry/audit-nats-url
      SHIPYARD_TRUSTED_KEY:
      SHIPYARD_MAX_DEPLOYS_PER_HOUR:
      SHIPYARD_APPROVAL_TTL:
      SHIPYARD_KEEP_RUNS:
      SHIPYARD_KEEP_GATES:
      SHIPYARD_KEEP_UNUSED_FILES:
      SHIPYARD_KEEP_AUDIT_STREAM:
    env_file: [{path: sign-in.env, required: false}, {path: company.env, required: false}]
    # Keys are rotated and restored from here, so it may write them.
    volumes: ["cluster-key:/secrets/cluster", "registry-secrets:/secrets/registry", "events-secrets:/secrets/events:ro"]
    depends_on:
      keys: {condition: service_completed_successfully}
      databases: {condition: service_completed_successfully}

  bundler:
    <<: *shipyard
    command: [serve, bundler]
    environment:
      <<: [*settings, *events]
    volumes: ["cluster-key:/secrets/cluster:ro", "events-secrets:/secrets/events:ro"]
    networks: [default, twins]

  gate-worker:
    <<: *shipyard
    command: [serve, gate-worker]
    environment:
      <<: [*settings, *events]
      SHIPYARD_GATE_CONCURRENCY:
    volumes: ["cluster-key:/secrets/cluster:ro", "events-secrets:/secrets/events:ro"]
    networks: [default, twins]

  twin-pool:
    <<: *shipyard
    command: [serve, twin-pool]
    environment:
      <<: *settings
      SHIPYARD_TWINS_URL_FILE: /secrets/twins/url
      SHIPYARD_MAX_TWINS:
      SHIPYARD_TWIN_DISK_MB:
      SHIPYARD_ALLOW_EXTENSIONS:
    volumes: ["cluster-key:/secrets/cluster:ro", "twins-secrets:/secrets/twins:ro"]
    networks: [default, twins]

  model-router:
    <<: *shipyard
    command: [serve, model-router]
    environment:
      <<: *settings
      SHIPYARD_LEDGER_URL_FILE: /secrets/ledger/url
      OLLAMA_HOST: ${SHIPYARD_OLLAMA_HOST:-ollama:11434}
    # The providers' keys, the spend cap and the rate limits.
    env_file: [{path: models.env, required: false}]
    volumes: ["cluster-key:/secrets/cluster:ro", "ledger-secrets:/secrets/ledger:ro"]

  runner:
    <<: *shipyard
    command: [serve, runner]
    environment:
      <<: [*settings, *events]
    # SHIPYARD_GRANTS, and the variables that it grants.
    env_file: [{path: runner.env, required: false}]
    volumes: ["cluster-key:/secrets/cluster:ro", "events-secrets:/secrets/events:ro"]
    networks: [default, twins]

  knowledge:
    <<: *shipyard
    command: [serve, knowledge]
    environment:
      <<: *settings
      SHIPYARD_HOME: /data
      # Set it empty for the embedded index.
      QDRANT_URL: ${QDRANT_URL-http://qdrant:6334}
      QDRANT_API_KEY_FILE: /secrets/qdrant/api-key
    volumes: ["cluster-key:/secrets/cluster:ro", "qdrant-secrets:/secrets/qdrant:ro", "knowledge:/data"]

  mcp-gateway:
    <<: *shipyard
    command: [serve, mcp-gateway]
    environment: *settings
    volumes: ["cluster-key:/secrets/cluster:ro"]

  dashboard:
    <<: *shipyard
    command: [serve, dashboard]
    environment: *settings
    volumes: ["cluster-key:/secrets/cluster:ro"]

  postgres:
    <<: *postgres
    environment:
      <<: *postgres-data
      POSTGRES_PASSWORD_FILE: /secrets/postgres/password
    command: [postgres, -c, max_connections=300]
    volumes: ["postgres:/var/lib/postgresql", "postgres-secrets:/secrets/postgres:ro"]

  twins:
    <<: *postgres
    environment:
      <<: *postgres-data
      POSTGRES_PASSWORD_FILE: /secrets/twins/password
    # Failed statements can hold users' data, so they stay out of the log.
    command: [postgres, -c, max_connections=1000, -c, max_locks_per_transaction=128, -c, synchronous_commit=off, -c, jit=off, -c, timezone=UTC, -c, lc_messages=C, -c, log_min_messages=log, -c, log_min_error_statement=panic]
    volumes: ["twins:/var/lib/postgresql", "twins-secrets:/secrets/twins:ro"]
    networks: [twins]

  nats:
    image: ${NATS_IMAGE:-nats:2-alpine}
    restart: unless-stopped
    command: [nats-server, --config, /secrets/nats/nats.conf]
    volumes: ["nats:/data", "nats-secrets:/secrets/nats:ro"]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 2s
      start_period: 1m

  qdrant:
    image: ${QDRANT_IMAGE:-qdrant/qdrant:v1.17.1}
    restart: unless-stopped
    command: [./qdrant, --config-path, /secrets/qdrant/config.yaml]
    volumes: ["qdrant:/qdrant/storage", "qdrant-secrets:/secrets/qdrant:ro"]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, bash, -c, ": >/dev/tcp/127.0.0.1/6334"]
      interval: 5s
      start_period: 1m

  ollama:
    image: ${OLLAMA_IMAGE:-ollama/ollama:0.24.0}
    profiles: [ollama]
    restart: unless-stopped
    environment: {OLLAMA_NO_CLOUD: "1"}
    volumes: ["ollama:/root/.ollama"]
    healthcheck:
      test: [CMD, ollama, list]
      interval: 10s

  # The next three run once at each start, and change nothing that is there.
  secrets:
    image: ${POSTGRES_IMAGE:-postgres:18}
    network_mode: none
    entrypoint: [sh, -ec]
    command:
      - |
        sh /secrets.sh /secrets
        printf '%s\n' 'include accounts.conf' 'http: 127.0.0.1:8222' 'jetstream {store_dir: /data, sync_interval: always}' >/secrets/nats/nats.conf
        # Each volume is mounted only where it is needed, and is read there by users of several ids.
        chown -R 65532:65532 /secrets /knowledge
        chmod -R a+rX /secrets/postgres /secrets/twins /secrets/nats /secrets/qdrant
    volumes:
      - ./secrets.sh:/secrets.sh:ro
      - cluster-key:/secrets/cluster
      - registry-secrets:/secrets/registry
      - postgres-secrets:/secrets/postgres
      - ledger-secrets:/secrets/ledger
      - twins-secrets:/secrets/twins
      - nats-secrets:/secrets/nats
      - events-secrets:/secrets/events
      - qdrant-secrets:/secrets/qdrant
      - knowledge:/knowledge

  keys:
    image: ${SHIPYARD_IMAGE:-shipyard:local}
    network_mode: none
    command: [key, init]
    environment:
      <<: *settings
      SHIPYARD_HOME: /secrets/registry
    volumes: ["cluster-key:/secrets/cluster", "registry-secrets:/secrets/registry"]
    depends_on:
      secrets: {condition: service_completed_successfully}

  databases:
    image: ${POSTGRES_IMAGE:-postgres:18}
    entrypoint: [sh, -ec]
    command:
      - |
        export PGPASSWORD="$$(cat /secrets/postgres/password)"
        for name in registry ledger; do
          psql --host postgres --username postgres --quiet --set ON_ERROR_STOP=1 <<SQL
        select 'create role $$name login password ''$$(cat /secrets/postgres/$$name-password)''' where to_regrole('$$name') is null \gexec
        select 'create database $$name owner $$name' where not exists (select from pg_database where datname = '$$name') \gexec
        revoke all on database $$name from public;
        SQL
        done
    volumes: ["postgres-secrets:/secrets/postgres:ro"]
    depends_on:
      postgres: {condition: service_healthy}

networks:
  # A twin has no way out, whatever its schema says.
  twins: {internal: true}

volumes:
  postgres:
  twins:
  nats:
  qdrant:
  ollama:
  knowledge:
  cluster-key:
  registry-secrets:
  postgres-secrets:
  ledger-secrets:
  twins-secrets:
  nats-secrets:
  events-secrets:
  qdrant-secrets:
