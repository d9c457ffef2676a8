FROM golang:1.27 AS build
WORKDIR /src
COPY . .
ARG VERSION
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X steward/internal/app.version=${VERSION}" -o /out/ ./cmd/...

# Alpine has the certificates for TLS, and a wget for the health checks. Valkey is the private queue, for when no --queue is named.
FROM alpine:3.22
RUN apk add --no-cache valkey && adduser -S -u 10001 -h /var/lib/steward steward && chmod 700 /var/lib/steward
COPY --from=build /out/ /usr/local/bin/
USER 10001
ENV STEWARD_DATA=/var/lib/steward
EXPOSE 8080
CMD ["admin", "serve", "--listen", ":8080"]
