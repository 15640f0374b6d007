# From the repository's root: docker build -f deploy/Dockerfile -t writewatch .
FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY .ci/build.mjs .ci/
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:24-slim
ENV NODE_ENV=production
COPY --from=build /app/package.json /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
COPY rules /app/rules
COPY docs /app/docs
RUN ln -s /app/dist/cli/main.js /usr/local/bin/writewatch && install -d -o 1000 -g 1000 /var/lib/writewatch
USER 1000:1000
WORKDIR /var/lib/writewatch
EXPOSE 4317 4318
ENTRYPOINT ["writewatch"]
CMD ["serve"]
