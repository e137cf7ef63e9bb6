# One server on port 8000:           docker compose up --build
# Two behind nginx on port 8080:     docker compose --profile replicas up --build proxy

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: ${POOLCAST_SHUTDOWN_TIMEOUT:-120}s10s # ten seconds more than the service takes

x-server: &server
  <<: *confined
  build: .
  init: true
  tmpfs:
    - /tmp:size=256m,mode=1777 # the kernels, the workers' metrics and Matplotlib's fonts
  volumes: # with no folder of recipes, the mount is never read
    - {type: bind, source: "${POOLCAST_RECIPE_DIR:-./deploy}", target: /recipes, read_only: true}
  environment: # those without a value are passed on if they are set
    - POOLCAST_RECIPE_DIR=${POOLCAST_RECIPE_DIR:+/recipes}
    - POOLCAST_API_KEYS
    - POOLCAST_API_KEY # a slip, which the service must see in order to refuse it
    - POOLCAST_WORKERS
    - POOLCAST_HEAVY_JOBS
    - POOLCAST_HEAVY_QUEUE
    - POOLCAST_UPLOAD_TIMEOUT
    - POOLCAST_DOWNLOAD_TIMEOUT
    - POOLCAST_SHUTDOWN_TIMEOUT
    - POOLCAST_ACCESS_LOG
    - POOLCAST_MAX_BODY_BYTES
    - POOLCAST_MAX_TABLE_BYTES
    - POOLCAST_MAX_GROWTH_BYTES
    - POOLCAST_MAX_FORECASTS
    - POOLCAST_MAX_MEMBERS
    - POOLCAST_MAX_LEVELS
    - POOLCAST_MAX_STEPS
    - POOLCAST_MAX_NAME_LENGTH
    - POOLCAST_MAX_VALUES

x-replica: &replica
  <<: *server
  profiles: [replicas]

# nginx looks up the replicas' addresses only when it starts, so it restarts when they are replaced.
x-when-ready: &when-ready
  condition: service_healthy
  restart: true

services:
  poolcast:
    <<: *server
    ports: ["127.0.0.1:${POOLCAST_PORT:-8000}:8000"]

  replica-1: *replica
  replica-2: *replica

  proxy:
    <<: *confined
    profiles: [replicas]
    image: nginx:1.28-alpine
    user: nginx
    entrypoint: [nginx, -e, stderr, -g, "daemon off;"]
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - ./deploy/nginx.conf:/etc/nginx/nginx.conf:ro
    tmpfs:
      - /tmp:size=2g,mode=1777 # bodies in flight
    depends_on:
      replica-1: *when-ready
      replica-2: *when-ready
