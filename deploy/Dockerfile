# From the repository's root: docker build -f deploy/Dockerfile -t covercast .
FROM node:22-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
COPY examples examples
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-slim
COPY --from=build /app/package.json /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
RUN chmod +x /app/dist/src/cli/main.js \
  && ln -s /app/dist/src/cli/main.js /usr/local/bin/covercast \
  && install -d -o node -g node -m 700 /data
USER node
WORKDIR /data
VOLUME /data
ENV COVERCAST_HOME=/data/home
EXPOSE 7420
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s CMD ["covercast", "status", "--broker", "127.0.0.1:7420"]
ENTRYPOINT ["covercast"]
CMD ["serve", "--listen", "0.0.0.0:7420"]
