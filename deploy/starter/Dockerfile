# The base image has petrimesh and zod. Build it in a checkout of Petrimesh:
#   docker build -f deploy/Dockerfile -t petrimesh .
FROM petrimesh
# If your effects use other packages: RUN npm install --no-save NAME@VERSION
COPY *.ts ./
CMD ["run", "net.ts", "--host", "0.0.0.0", "--history", "7d"]
