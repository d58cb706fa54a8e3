# One image holds all three programs; the command chooses one.
#
#   docker build --build-arg VERSION=1.0.0 -t sluice .
#   docker run -e DATABASE_URL -e SLUICE_ADMIN_TOKENS -p 8080:8080 sluice enqueue-api
#   docker run -e DATABASE_URL sluice dispatcher
#   docker run -e DATABASE_URL sluice sluice migrate

# The builder needs Go, a shell and CA certificates.
ARG BUILDER=golang:1.26
FROM ${BUILDER} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath \
    -ldflags "-s -w -X github.com/sluice/sluice/internal/program.version=${VERSION}" \
    -o /out/ ./cmd/...

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /usr/local/bin/
COPY LICENSE /
ENV PATH=/usr/local/bin
USER 65532:65532
EXPOSE 8080 8081
CMD ["enqueue-api"]
