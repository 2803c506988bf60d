// Receives one webhook into the file `message`, and ends. Its port goes into the file `port`.
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const server = createServer(async (request, reply) => {
  writeFileSync("message", await text(request));
  reply.setHeader("Connection", "close").end();
  server.close();
});
server.listen(0, "127.0.0.1", () => writeFileSync("port", String(server.address().port)));
