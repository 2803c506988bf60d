# Untested: this image has not been built or run. See docs/reference/nodes.md.

FROM debian:bookworm-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /src
COPY . .
# The package is unpacked, not installed, which would put a store and its token in the image.
RUN make deb && dpkg-deb --extract build/tfledger_*.deb /package \
    && dpkg-deb --field build/tfledger_*.deb Depends >/depends

FROM debian:bookworm-slim
COPY --from=build /depends /tmp/depends
RUN apt-get update \
    && apt-get satisfy -y --no-install-recommends "$(cat /tmp/depends), ca-certificates, curl" \
    && rm -rf /var/lib/apt/lists/* /tmp/depends \
    && useradd --uid 10001 --user-group --home-dir /var/lib/tfledger tfledger \
    && install -d -m 700 -o tfledger -g tfledger /var/lib/tfledger
COPY --from=build /package/usr/bin/tfledger /usr/bin/tfledger
COPY --from=build /package/usr/share/doc/tfledger /usr/share/doc/tfledger

USER 10001:10001
# Set TFLEDGER_STORE too. There is no default, which would be lost with the container.
ENV TFLEDGER_LISTEN=0.0.0.0:8080 TFLEDGER_STORE=""
EXPOSE 8080
ENTRYPOINT ["tfledger"]
CMD ["serve"]
