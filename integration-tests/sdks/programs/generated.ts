// Uses what `resmon gen typescript random` and `resmon gen typescript local` write.

import * as resmon from "resmon";

import { getLocalFile, LocalFile } from "./local.js";
import { RandomInteger, RandomPassword, RandomShuffle, RandomString } from "./random.js";

await resmon.run(() => {
  const length = new RandomInteger("length", { min: 12, max: 12 });
  const given = getLocalFile("given", { filename: "given.txt" });
  const keepers = { given: given.out.content };
  const word = new RandomString("word", { length: length.out.result, special: false, keepers });
  const order = new RandomShuffle("order", { input: [word.out.result] }, { protect: true });
  new LocalFile("copy", { filename: "word.txt", content: order.out.result[0] });
  resmon.exportOutputs({
    size: word.out.result.apply((text) => text.length),
    given: word.out.keepers.given,
    password: new RandomPassword("password", { length: 20 }).out.result,
  });
});

export function mistakes(word: RandomString) {
  // @ts-expect-error `length` is required
  new RandomString("a", {});
  // @ts-expect-error there is no such input
  new RandomString("b", { length: 1, specal: false });
  // @ts-expect-error a string is not a number
  new RandomString("c", { length: word.out.result });
  // @ts-expect-error there is no such output
  void word.out.reslt;
}
