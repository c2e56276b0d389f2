// Requests to the server, each in the name that this tab shows.

const author = document.getElementById("author");

if (author?.matches("input")) {
  // The cookie gives a new tab its first name. After that, each tab keeps its own.
  sessionStorage.author = author.value = sessionStorage.author ?? author.value;
  author.addEventListener("input", () => {
    sessionStorage.author = author.value;
    document.cookie = `author=${encodeURIComponent(author.value)}; max-age=31536000; path=/; samesite=strict`;
  });
}

export function request(address, options = {}) {
  const name = encodeURIComponent((author?.value ?? author?.textContent ?? "").toWellFormed());
  return fetch(address, { ...options, headers: { ...options.headers, "X-Ringless-Author": name } });
}

export class Refused extends Error {}

export async function post(address, body) {
  const options = body instanceof Blob ? { body } : { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const response = await request(address, { method: "POST", ...options });
  const answer = await response.json().catch(() => ({ detail: `the server answered ${response.status}` }));
  if (!response.ok) throw Object.assign(new Refused(answer.detail), { stale: answer.stale });
  return answer;
}
