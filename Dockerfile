# lenbeam's server. docs/server.md says how to run it.
FROM python:3.12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends g++
COPY . /source
RUN python -m venv /opt/lenbeam && /opt/lenbeam/bin/pip install --no-cache-dir '/source[server]'

FROM python:3.12-slim
COPY --from=build /opt/lenbeam /opt/lenbeam
RUN useradd --uid 1000 --create-home --home-dir /data lenbeam
USER 1000
# Models, the cache, glossaries and files all go under the home folder.
ENV PATH=/opt/lenbeam/bin:$PATH HOME=/data
VOLUME /data
EXPOSE 5000
HEALTHCHECK --start-period=2m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]
# A container must listen on all of its addresses. Who reaches them is up to `docker run -p`.
ENTRYPOINT ["lenbeam", "serve", "--host", "0.0.0.0", "--allow-no-keys"]
