# One image for servers and workers. Build it from a project's root.
FROM node:24-bookworm-slim
WORKDIR /app
RUN chown node:node /app
USER node
ENV PATH=/app/node_modules/.bin:$PATH

COPY --chown=node:node package.json package-lock.json *.tgz ./
RUN npm ci
COPY --chown=node:node . .
RUN taskflow build --out build

EXPOSE 8080
CMD ["taskflow", "serve", "--host", "0.0.0.0", "--manifest", "build/manifest.json"]
