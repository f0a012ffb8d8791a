// Every URL is relative, so the app also works under a reverse proxy's prefix.

/** What the server said this browser may do: {owner, sync, max_upload}. */
export const session = {};

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Calls the API. XMLHttpRequest is used because fetch reports no upload progress. */
export function call(method, url, { body, json, headers = {}, onUpload } = {}) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, url);
    request.responseType = "json";
    if (json) request.setRequestHeader("Content-Type", "application/json");
    for (const header of Object.entries(headers)) request.setRequestHeader(...header);
    if (onUpload) request.upload.onprogress = (event) => onUpload(event.loaded / event.total);
    request.onerror = () => reject(new ApiError(0, "The server cannot be reached."));
    request.onload = () => {
      if (request.status < 300) return resolve(request.response);
      if (request.status === 401 && url !== "v1/session") dispatchEvent(new Event("signed-out"));
      reject(new ApiError(request.status, request.response?.error ?? `The server answered ${request.status}.`));
    };
    request.send(json ? JSON.stringify(json) : body);
  });
}

export const itemUrl = (id) => `v1/items/${encodeURIComponent(id)}`;

export const previewUrl = (id, sheet, side) => `v1/previews/${encodeURIComponent(id)}?sheet=${sheet}&side=${side}`;

export const itemPage = (id, sheet = 1) => `#${new URLSearchParams({ item: id, sheet })}`;

const searchUrl = (route) => `v1/${route}${session.owner ? "?text=true" : ""}`;

export const find = (photo) => call("POST", searchUrl("find"), { body: photo });

/** Sends one frame at a time, over a WebSocket that it opens again when need be. */
export class LiveLink {
  #socket;
  #noSocketUntil = 0;

  async answer(blob) {
    const frame = await blob.arrayBuffer();
    if (this.#socket?.readyState !== WebSocket.OPEN && Date.now() > this.#noSocketUntil) await this.#connect();
    // Some proxies pass no WebSockets, and Safari may refuse them to a self-signed server.
    if (this.#socket?.readyState !== WebSocket.OPEN) return find(frame);
    const answer = await new Promise((resolve, reject) => {
      this.#socket.onmessage = (message) => resolve(JSON.parse(message.data));
      this.#socket.onclose = () => reject(new ApiError(0, "The connection to the server was lost."));
      this.#socket.send(frame);
    });
    if (answer.status === "error") throw new ApiError(answer.code, answer.error);
    return answer;
  }

  close() {
    this.#socket?.close();
  }

  #connect() {
    const url = new URL(searchUrl("live"), document.baseURI);
    this.#socket = new WebSocket(url.href.replace(/^http/, "ws"));
    return new Promise((resolve) => {
      this.#socket.onopen = resolve;
      this.#socket.onclose = () => {
        this.#noSocketUntil = Date.now() + 10_000;
        resolve();
      };
    });
  }
}
