# One image for servers and workers. Build it from a project's root.
FROM docker.io/library/node:24-bookworm-slim
WORKDIR /app
RUN chown node:node /app
USER node
ENV PATH=/app/node_modules/.bin:$PATH

COPY --chown=node:node package.json package-lock.json *.tgz ./
# A private registry's login is mounted for this step alone: --secret id=npmrc,src=.npmrc
RUN --mount=type=secret,id=npmrc,target=/home/node/.npmrc,uid=1000 npm ci
COPY --chown=node:node . .
RUN taskflow build --out build

EXPOSE 8080
CMD ["taskflow", "serve", "--host", "0.0.0.0", "--manifest", "build/manifest.json"]
