/** Every error as an RFC 9457 problem document. */
import { maxHeaderSize, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import type { FastifyError, FastifyReply } from 'fastify';
import { isPetrimeshError } from '../../libs/net/errors.js';
import { STATUS } from '../client/http.js';

const PROBLEM_TYPE = 'application/problem+json';

const PARSER_REFUSALS: Readonly<Record<string, readonly [status: number, detail: string]>> = {
  HPE_HEADER_OVERFLOW: [431, `The URL and the headers together pass ${maxHeaderSize} bytes. Shorten them.`],
  ERR_HTTP_REQUEST_TIMEOUT: [408, 'The request took too long to arrive. Send it again.'],
};

export function sendProblem(reply: FastifyReply, status: number, detail: string): FastifyReply {
  if (status === 429 || status === 503) reply.header('retry-after', '1');
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  return reply.code(status).type(PROBLEM_TYPE).send(problemOf(status, detail));
}

/** For a request that Node's parser has refused. No route sees it, so the answer is written to the socket. */
export function refuseOnSocket({ code }: { code: string }, socket: Socket): void {
  const [status, detail] = PARSER_REFUSALS[code] ?? [400, 'The request is not valid HTTP/1.1. Correct it.'];
  const body = JSON.stringify(problemOf(status, detail));
  const head = [
    `HTTP/1.1 ${status} ${STATUS_CODES[status]}`,
    `content-type: ${PROBLEM_TYPE}`,
    `content-length: ${Buffer.byteLength(body)}`,
    'connection: close',
  ];
  if (socket.writable) socket.write(`${head.join('\r\n')}\r\n\r\n${body}`);
  socket.destroy();
}

function problemOf(status: number, detail: string): object {
  return { type: 'about:blank', title: STATUS_CODES[status], status, detail };
}

export function sendError(reply: FastifyReply, error: unknown, requestBytes: number): FastifyReply {
  if (isPetrimeshError(error)) return sendProblem(reply, STATUS[error.code], error.message);
  const { statusCode = 500, message } = error as FastifyError;
  if (statusCode === 413) {
    return sendProblem(
      reply,
      413,
      `The body passes the limit requestBytes (${requestBytes}). Send fewer tokens at a time.`,
    );
  }
  if (statusCode === 415)
    return sendProblem(reply, 415, "Send JSON, with the header 'Content-Type: application/json'.");
  if (statusCode < 500) return sendProblem(reply, statusCode, message);
  reply.log.error({ err: error }, 'A request failed');
  return sendProblem(reply, 500, "The gateway failed. The cause is in the gateway's log.");
}
