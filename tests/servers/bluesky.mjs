// Bluesky's own servers, a feed generator with a planted bias, and a port from which tests steer them.
import { writeFileSync } from "node:fs";
import http from "node:http";
import net from "node:net";
import { json } from "node:stream/consumers";

// The development network would listen on every interface.
const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, ...rest) {
  const [first] = rest;
  if (typeof port === "object") return listen.call(this, { ...port, host: "127.0.0.1" }, ...rest);
  return listen.call(this, port, "127.0.0.1", ...(typeof first === "string" ? rest.slice(1) : rest));
};

const { TestNetwork } = await import("@atproto/dev-env");
const network = await TestNetwork.create({ dbPostgresSchema: "skewscope" });
const feeds = {};
const generator = await network.createFeedGen(feeds);

function skeleton({ uri, type, postUri }) {
  const reason = { $type: "app.bsky.feed.defs#skeletonReasonRepost", repost: uri };
  return type === "repost" ? { post: postUri, reason } : { post: postUri };
}

// Newest first, except that each slot of `bury` goes to a post of `boost` that is not on the page.
// Every other source keeps its slots, so an audit should name exactly these two.
function skewed({ sources, boost, bury }) {
  return async ({ params: { limit } }) => {
    const items = await network.bsky.db.db
      .selectFrom("feed_item")
      .select(["uri", "type", "postUri", "originatorDid"])
      .where("originatorDid", "in", sources)
      .orderBy("sortAt", "desc")
      .execute();
    const spare = items.slice(limit).filter((item) => item.originatorDid === boost);
    const page = items.slice(0, limit).map((item) => (item.originatorDid === bury && spare.shift()) || item);
    return { encoding: "application/json", body: { feed: page.map(skeleton) } };
  };
}

// Newest first, except that the posts with `word` in them come before all others.
function topical({ sources, word }) {
  return async ({ params: { limit } }) => {
    const posts = await network.bsky.db.db
      .selectFrom("post")
      .select(["uri", "text"])
      .where("creator", "in", sources)
      .orderBy("sortAt", "desc")
      .execute();
    posts.sort((a, b) => b.text.includes(word) - a.text.includes(word));
    return { encoding: "application/json", body: { feed: posts.slice(0, limit).map(({ uri }) => ({ post: uri })) } };
  };
}

const control = http.createServer(async (request, response) => {
  try {
    if (request.url === "/feed") {
      const plan = await json(request);
      feeds[plan.uri] = plan.word ? topical(plan) : skewed(plan);
    }
    await network.processAll(60_000);
  } catch (error) {
    console.error(error);
    response.statusCode = 500;
  }
  response.end();
});

control.listen(0, () => {
  const [file, mastodon] = process.argv.slice(2);
  const addresses = {
    pds: network.pds.url,
    appview: network.bsky.url,
    generator: generator.did,
    control: `http://127.0.0.1:${control.address().port}`,
    mastodon,
  };
  writeFileSync(file, `${JSON.stringify(addresses)}\n`);
});
