# The order example on RabbitMQ and a durable Redis. See README.md beside this file.
name: correlay

services:
  correlay:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      CORRELAY_AMQP: amqp://correlay:${RABBITMQ_PASSWORD:?see docker/README.md}@rabbitmq:5672/%2f
      CORRELAY_REDIS: redis://redis:6379
      CORRELAY_TOKEN: ${CORRELAY_TOKEN:?see docker/README.md}
    volumes:
      - ../examples/order:/models:ro
    ports:
      - 127.0.0.1:7411:7411
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      rabbitmq:
        condition: service_healthy
      redis:
        condition: service_healthy

  rabbitmq:
    image: rabbitmq:4.2-management
    # RabbitMQ keeps its data under its host name, so that must not change.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: correlay
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?see docker/README.md}
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    ports:
      - 127.0.0.1:5672:5672
      - 127.0.0.1:15672:15672
    restart: unless-stopped
    healthcheck:
      # A RabbitMQ tool that ran as root before the server could leave it a cookie that it cannot read.
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/5672"]
      interval: 2s
      start_period: 2m

  # It has no password, so its port is not published.
  redis:
    image: redis:7.2-alpine
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction, --save, ""]
    volumes:
      - redis:/data
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 2m

volumes:
  rabbitmq:
  redis:
