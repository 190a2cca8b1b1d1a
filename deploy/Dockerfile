# Build from the project's root: docker build -f deploy/Dockerfile .
FROM python:3.12-slim
COPY pyproject.toml README.md LICENSE /source/
COPY docs/runbook.md /source/docs/
COPY src /source/src
RUN pip install --no-cache-dir '/source[postgresql]' && rm -r /source \
    && useradd --create-home photomill && install -d -o photomill /data
USER photomill
ENV PHOTOMILL_HOME=/data/home XDG_CACHE_HOME=/data/cache
VOLUME /data
EXPOSE 8400
ENTRYPOINT ["photomill"]
CMD ["serve", "--host", "0.0.0.0"]
