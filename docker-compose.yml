# One server on port 8000:           docker compose up --build
# Two behind nginx on port 8080:     docker compose --profile replicas up --build proxy

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 130s # longer than the service's shutdown_timeout

x-server: &server
  <<: *confined
  build: .
  init: true
  tmpfs:
    - /tmp:size=256m,mode=1777 # the kernels, the workers' metrics and Matplotlib's fonts
  environment: # passed on if they are set
    - POOLCAST_API_KEYS
    - POOLCAST_WORKERS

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
    ports: ["127.0.0.1:8000:8000"]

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
