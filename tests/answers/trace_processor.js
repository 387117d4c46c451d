// Runs the WebAssembly trace processor of Perfetto's UI, whose folder is the argument, as the web worker that
// it expects to be. Standard input is a stream of its RPC requests, and standard output gets the replies.
const fs = require("fs"), path = require("path"), vm = require("vm");

const read = (name) => fs.readFileSync(path.join(process.argv[2], name));
const worker = {
  WorkerGlobalScope: class {},
  location: { href: "file:///" },
  console: new console.Console(process.stderr),
  XMLHttpRequest: class {
    open(method, name) { this.response = read(name); }
    send() {}
  },
  fetch: async (name) => new Response(read(name), { headers: { "Content-Type": "application/wasm" } }),
  ...{ WebAssembly, TypeError, Uint8Array, TextDecoder, crypto, performance, setTimeout },
};
worker.self = worker;
vm.runInNewContext(read("engine_bundle.js").toString(), worker);

const port = { postMessage: (reply) => process.stdout.write(reply) };
worker.onmessage({ data: port });
// The worker gives no sign that it is ready, but Node runs out of work when it is.
process.once("beforeExit", () => port.onmessage({ data: fs.readFileSync(0) }));
