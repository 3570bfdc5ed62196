// Makes each call on standard input with Google's Node client, and prints what came back.
const readline = require("node:readline");
const { createRequire } = require("node:module");

const [BASE, TOKEN] = process.argv.slice(2);

async function single({ calendar }, { resource, verb, parameters, body, headers }) {
  try {
    const given = { ...parameters, ...(body && { requestBody: body }) };
    const { data } = await calendar[resource][verb](given, { headers, retry: false });
    return { status: 200, data: data || {} };
  } catch (error) {
    if (!error.response) throw error;
    const { status, data, headers } = error.response;
    return { status, data, challenge: headers.get("www-authenticate") };
  }
}

// This client has no batches of its own, so its users write them.
async function batch({ auth }, calls) {
  const parts = calls.map(({ path }) => `--b\r\nContent-Type: application/http\r\n\r\nGET ${path}\r\n\r\n`);
  const { data } = await auth.request({
    url: `${BASE}/batch/calendar/v3`,
    method: "POST",
    headers: { "Content-Type": "multipart/mixed; boundary=b" },
    body: `${parts.join("")}--b--`,
    responseType: "text",
  });
  const found = data.matchAll(/^HTTP\/1\.1 (\d+).*?\r\n\r\n(.*?)\r\n--batch_/gms);
  return [...found].map(([, status, body]) => ({ status: Number(status), data: JSON.parse(body) }));
}

(async () => {
  let made;
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const asked = JSON.parse(line);
    if (made) {
      console.log(JSON.stringify(await (Array.isArray(asked) ? batch : single)(made, asked)));
    } else {
      // The docs' own example makes the client.
      const example = new Function("require", "BASE", "TOKEN", `${asked}; return { auth, calendar };`);
      made = example(createRequire(`${process.cwd()}/`), BASE, TOKEN);
    }
  }
})();
