# The services share one network, so they reach one another on loopback at the addresses that a browser uses.
x-service: &service
  image: visual-explica
  init: true
  restart: unless-stopped
  volumes:
    - workspace:/workspace
    - cache:/home/researcher/.cache
    - prefect:/home/researcher/.prefect
    - ${INPUTS:-./inputs}:/inputs:ro

services:
  # It only holds the network. A container that restarts gets a new one, and would leave the others without any.
  network:
    <<: *service
    build:
      context: .
      args:
        DEVICE: ${DEVICE:-cuda}
        TORCH_CPU_INDEX: ${TORCH_CPU_INDEX:-}
    entrypoint: [sleep, infinity]
    ports:
      - 127.0.0.1:4200:4200
      - 127.0.0.1:8080:8080

  prefect:
    <<: *service
    network_mode: service:network
    entrypoint: [prefect, server, start, --host, 0.0.0.0]
    environment:
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
      # With leases in memory, a restarted server would cancel the running build.
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4200/api/health').raise_for_status()"]
      interval: 10s
      start_period: 2m

  # It makes a random password on its first start, and prints it in its log.
  label-studio:
    <<: *service
    command: [label-studio, /workspace, --all-addresses]
    network_mode: service:network

  deployment:
    <<: *service
    command: [serve, /workspace]
    network_mode: service:network
    environment:
      PREFECT_API_URL: http://127.0.0.1:4200/api
    depends_on:
      prefect:
        condition: service_healthy
      label-studio:
        condition: service_started

volumes:
  workspace:
  cache:
  prefect:
