# Triton behind the proxy, with HTTP and gRPC on 127.0.0.1:8000:
#   MODELS=/path/to/repository docker compose -f deploy/sidecar/compose.yaml up --build
name: guarded-triton

services:
  triton:
    image: nvcr.io/nvidia/tritonserver:24.10-py3
    # Only the proxy can reach these ports, since no other container shares this one's loopback.
    command:
      - tritonserver
      - --model-repository=/models
      - --model-control-mode=poll
      - --http-address=127.0.0.1
      - --http-port=9000
      - --grpc-address=127.0.0.1
      - --grpc-port=9001
    environment:
      # Otherwise each thread keeps the large buffers that it has freed.
      MALLOC_MMAP_THRESHOLD_: "131072"
    volumes:
      - ${MODELS:?name the folder of a Triton repository}:/models:ro
    # The proxy listens in this container's network.
    ports:
      - 127.0.0.1:8000:8000
    # What Triton takes with its models loaded, and the proxy's --memory.
    mem_limit: 4g
    restart: unless-stopped

  proxy:
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    network_mode: service:triton
    command:
      - proxy
      - --listen=0.0.0.0:8000
      - --upstream=127.0.0.1:9000
      - --grpc-upstream=127.0.0.1:9001
      - --repository=/models
      - --memory=2GiB
      - --max-buffered-bytes=512MiB
    environment:
      # The image's health check then asks Triton, through the proxy.
      TENSORMETA_SERVER: http://127.0.0.1:8000
    volumes:
      - ${MODELS:?name the folder of a Triton repository}:/models:ro
    mem_limit: 1g
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Longer than --drain-seconds.
    stop_grace_period: 15s
    restart: unless-stopped
