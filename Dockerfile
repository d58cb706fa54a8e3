# One image holds all three programs; the command chooses one.
#
#   docker build --platform linux/amd64 --build-arg VERSION=1.0.0 -t sluice:1.0.0 .
#   docker run -e DATABASE_URL -e SLUICE_ENCRYPTION_KEYS -e SLUICE_ADMIN_TOKENS -p 8080:8080 sluice:1.0.0 enqueue-api
#   docker run -e DATABASE_URL -e SLUICE_ENCRYPTION_KEYS sluice:1.0.0 dispatcher
#   docker run -e DATABASE_URL sluice:1.0.0 sluice doctor

# The builder needs Go, a shell, ln and CA certificates. Under BuildKit it compiles for any --platform without emulation.
ARG BUILDER=golang:1.26
FROM --platform=${BUILDPLATFORM} ${BUILDER} AS build
WORKDIR /keys
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
ARG TARGETARCH
# The binary has the time zones in it, and acts as the program whose name it is called by.
RUN CGO_ENABLED=0 GOARCH=${TARGETARCH} go build -trimpath \
    -ldflags "-s -w -X github.com/sluice/sluice/internal/app.version=${VERSION}" \
    -o /out/sluice ./cmd/sluice \
 && ln -s sluice /out/enqueue-api \
 && ln -s sluice /out/dispatcher

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /usr/local/bin/
COPY LICENSE /
# A volume that is mounted here gets this owner, so `sluice key --file` can write to it.
COPY --from=build --chown=65532:65532 /keys /keys
ENV PATH=/usr/local/bin
USER 65532:65532
EXPOSE 8080 8081
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["sluice", "probe"]
CMD ["enqueue-api"]
