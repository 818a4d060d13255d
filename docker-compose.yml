# `make .env`, then `docker compose up -d`. See docs/deploy.md.
name: footfall

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-footfall: &footfall
  <<: *service
  image: footfall:local
  pull_policy: never # the collector's `build` makes it
  init: true
  cap_drop: [ALL]
  stop_grace_period: 30s
  env_file: .env
  environment: &settings
    FOOTFALL_CONFIG: /config/footfall.toml
    FOOTFALL_KAFKA_BROKERS: ${FOOTFALL_KAFKA_BROKERS:-kafka:9092}
    FOOTFALL_REDIS_URL: ${FOOTFALL_REDIS_URL:-redis://:${REDIS_PASSWORD}@redis:6379}
    FOOTFALL_S3_ENDPOINT: ${FOOTFALL_S3_ENDPOINT:-http://minio:9000}
    FOOTFALL_S3_ACCESS_KEY: ${FOOTFALL_S3_ACCESS_KEY:-footfall}
    FOOTFALL_S3_SECRET_KEY: ${FOOTFALL_S3_SECRET_KEY:-${MINIO_PASSWORD}}
    # The stats service and `sql` give each query a share of it.
    FOOTFALL_CLICKHOUSE_MEMORY_LIMIT: ${FOOTFALL_CLICKHOUSE_MEMORY_LIMIT:-${WAREHOUSE_MEMORY:-}}
    FOOTFALL_COLLECTOR_DRAIN_DELAY: 3s # for HAProxy to see that it is stopping
    FOOTFALL_WAREHOUSE_URL: http://warehouse:9104 # with this, no other container starts one
    FOOTFALL_STATS_URL: http://stats:8001
    FOOTFALL_STATS_PUBLIC_URL: ${FOOTFALL_STATS_PUBLIC_URL:-http://127.0.0.1:8001}
    FOOTFALL_ROLLUP_URL: http://rollup:9101
    FOOTFALL_EXPORTER_URL: http://exporter:9102
    FOOTFALL_RECONCILER_URL: http://reconciler:9103
  volumes: ["./config:/config:ro"]

x-log-reader: &log-reader
  volumes: ["./config:/config:ro", "${ACCESS_LOGS:-./config/logs}:/logs:ro"]
  group_add: ["${ACCESS_LOGS_GROUP:-4}"] # adm, which owns the logs on Debian and Ubuntu

x-check: &check
  interval: 10s
  timeout: 5s
  retries: 3
  start_period: 2m

x-ready: &ready >-
  import http.client, sys;
  service = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]));
  service.request("GET", "/readyz");
  reply = service.getresponse();
  sys.exit(reply.status != 200 and reply.read().decode())

x-healthy: &healthy {condition: service_healthy}

services:
  haproxy:
    <<: *service
    image: haproxy:3.2.26-alpine
    ports:
      - ${COLLECTOR_BIND:-0.0.0.0:8000}:8000
      - ${STATS_BIND:-127.0.0.1:8001}:8001
    volumes: ["./deploy/compose/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    mem_limit: 512m
    # Beacons must not wait for the stats side, which HAProxy finds whenever it comes.
    depends_on: {collector: *healthy}
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8404/readyz"]

  collector:
    <<: *footfall
    build: .
    command: [collector]
    deploy: {replicas: "${COLLECTORS:-2}"}
    mem_limit: 512m
    depends_on: {kafka: *healthy}
    healthcheck: {<<: *check, test: [CMD, python, -c, *ready, "8000"]}

  rollup:
    <<: *footfall
    command: [rollup]
    deploy: {replicas: "${ROLLUPS:-1}"}
    mem_limit: 4g # as for a command, since it runs the rebuild that an upgrade needs
    depends_on: {kafka: *healthy, redis: *healthy, minio: *healthy}
    healthcheck: {<<: *check, test: [CMD, python, -c, *ready, "9101"]}

  # ClickHouse. The others wait for it, and find its password in Redis.
  warehouse:
    <<: *footfall
    command: [warehouse]
    hostname: warehouse # so that a new container knows the folder for its own
    environment:
      <<: *settings
      FOOTFALL_WAREHOUSE_HOST: 0.0.0.0
      FOOTFALL_CLICKHOUSE_MEMORY_LIMIT: ${WAREHOUSE_MEMORY:-2GB}
    volumes: ["./config:/config:ro", "warehouse:/var/lib/footfall"]
    mem_limit: ${WAREHOUSE_MEM_LIMIT:-3g}
    depends_on: {redis: *healthy}
    healthcheck: {<<: *check, test: [CMD, python, -c, *ready, "9104"]}

  exporter:
    <<: *footfall
    command: [exporter]
    mem_limit: 2g
    depends_on: {kafka: *healthy, minio: *healthy}
    healthcheck: {<<: *check, test: [CMD, python, -c, *ready, "9102"]}

  reconciler:
    <<: [*log-reader, *footfall]
    command: [reconciler]
    mem_limit: 1g
    depends_on: {redis: *healthy, minio: *healthy}
    healthcheck: {<<: *check, test: [CMD, python, -c, *ready, "9103"]}

  stats:
    <<: *footfall
    command: [stats]
    mem_limit: 1g
    depends_on: {redis: *healthy}
    healthcheck: {<<: *check, test: [CMD, python, -c, *ready, "8001"]}

  # For commands: docker compose run --rm footfall doctor
  footfall:
    <<: [*log-reader, *footfall]
    profiles: [commands]
    # For `status`. The stats service keeps your collector.url, which it shows in the script tag.
    environment: {<<: *settings, FOOTFALL_COLLECTOR_URL: "http://collector:8000"}
    restart: "no"
    mem_limit: 4g

  kafka:
    <<: *service
    image: apache/kafka:4.3.1
    # Any KAFKA_* variable discards the image's defaults, so this is the whole set.
    environment:
      CLUSTER_ID: ${KAFKA_CLUSTER_ID:?run make .env first}
      KAFKA_HEAP_OPTS: -Xms512m -Xmx1g
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 3
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      # On one machine this, and not replication, bounds what a power cut can take.
      KAFKA_LOG_FLUSH_INTERVAL_MS: 1000
      KAFKA_LOG_FLUSH_SCHEDULER_INTERVAL_MS: 1000
    volumes: ["kafka:/var/lib/kafka/data"]
    mem_limit: 2g
    stop_grace_period: 1m
    healthcheck:
      <<: *check
      # Each check starts a JVM, which must not take the broker's heap settings.
      test:
        - CMD-SHELL
        - >-
          KAFKA_HEAP_OPTS=-Xmx128m
          /opt/kafka/bin/kafka-broker-api-versions.sh --bootstrap-server 127.0.0.1:9092 > /dev/null
      interval: 30s
      timeout: 25s

  redis:
    <<: *service
    image: redis:8.10.1
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?run make .env first}
      - --maxmemory
      - ${REDIS_MAXMEMORY:-2gb}
      - --maxmemory-policy
      - noeviction
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --no-appendfsync-on-rewrite
      - "yes"
      - --save
      - ""
      - --lazyfree-lazy-user-del
      - "yes"
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["redis:/data"]
    # Rewriting the append-only file forks, and the copy needs room.
    mem_limit: ${REDIS_MEM_LIMIT:-3g}
    stop_grace_period: 1m
    healthcheck:
      <<: *check
      test: [CMD-SHELL, redis-cli -h 127.0.0.1 ping | grep -q PONG]

  minio:
    <<: *service
    # A maintained fork: MinIO's own images are no longer published.
    image: ${MINIO_IMAGE:-pgsty/silo:RELEASE.2026-11-12T00-00-00Z@sha256:c20d112390b9a9ce8c11b8af95ad35bcaa62f4759663c09c936cd8d2b511f329}
    command: [server, /data]
    environment:
      MINIO_ROOT_USER: footfall
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD:?run make .env first}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    volumes: ["minio:/data"]
    mem_limit: 1g
    healthcheck: {<<: *check, test: [CMD, mc, ready, local]}

  prometheus:
    <<: *service
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    ports: ["${PROMETHEUS_BIND:-127.0.0.1:9090}:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    mem_limit: 512m
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *service
    profiles: [monitoring]
    image: grafana/grafana:12.2.1
    ports: ["${GRAFANA_BIND:-127.0.0.1:3000}:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run make .env first}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/footfall.json
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/footfall.yml:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/footfall.yml:ro
      - ./deploy/grafana/footfall.json:/etc/grafana/dashboards/footfall.json:ro
      - grafana:/var/lib/grafana
    mem_limit: 512m
    depends_on: {prometheus: *healthy}
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

networks:
  default:
    ipam:
      # Fixed, so that trusted_proxies in config/footfall.toml can name it.
      config: [{subnet: "${SUBNET:-172.29.71.0/24}"}]

volumes:
  kafka:
  redis:
  minio:
  warehouse:
  prometheus:
  grafana:
