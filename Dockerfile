FROM scratch AS base
USER 65532:65532
# The charts name their programs, so this is for a Hello that gives this image as its template.image.
CMD ["/hello-echo"]

# From what hack/static-programs has built in the context's folder `programs`.
# It stands before `compile` because Docker's classic builder builds every earlier stage.
FROM base AS prebuilt
COPY programs/ /

FROM rust:1.95 AS compile
WORKDIR /source
COPY . .
RUN hack/static-programs /programs

FROM base
COPY --from=compile /programs/ /
