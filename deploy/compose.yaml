# Hopscope on ClickHouse. See docs/clickhouse.md.
#
#   CLICKHOUSE_PASSWORD=... docker compose -f deploy/compose.yaml up
#
# The first start prints the owner's key.
name: hopscope

services:
  hopscope:
    build: ..
    environment:
      HOPSCOPE_STORE: clickhouse://clickhouse:8123/hopscope
      HOPSCOPE_STORE_USER: hopscope
      HOPSCOPE_STORE_PASSWORD: ${CLICKHOUSE_PASSWORD:?choose a password}
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
    depends_on:
      clickhouse:
        condition: service_healthy
    restart: unless-stopped

  clickhouse:
    image: clickhouse/clickhouse-server:26.12
    environment:
      CLICKHOUSE_USER: hopscope
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?choose a password}
    configs:
      - source: clickhouse
        target: /etc/clickhouse-server/config.d/hopscope.xml
    volumes:
      - clickhouse:/var/lib/clickhouse
    ulimits:
      nofile: 262144
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"]
      interval: 2s
      retries: 60
    restart: unless-stopped

configs:
  # Logged queries hold search words, which no erasure would reach.
  clickhouse:
    content: |
      <clickhouse>
        <logger><level>warning</level></logger>
        <query_log remove="remove"/>
        <text_log remove="remove"/>
        <send_crash_reports><enabled>false</enabled></send_crash_reports>
      </clickhouse>

volumes:
  clickhouse:
