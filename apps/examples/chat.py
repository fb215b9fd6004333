"""Chats with SmolLM2, and prints each answer as it is made.

    python export_decoders.py chat smollm2
    python chat.py smollm2

The session keeps the key-value cache of the whole chat, so each call takes only the new tokens.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from io import TextIOWrapper
from pathlib import Path
from typing import cast

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import strop

SYSTEM = "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
TURN = "<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
# The model gives a row of logits for every token, so a long prompt goes in parts.
MOST_TOKENS_A_CALL = 128


class Chat:
    def __init__(self, folder: Path) -> None:
        model = strop.load(folder / "model.onnx")
        cache = {x.name: x.name.replace("present", "past_key_values") for x in model.outputs[1:]}
        self.decoder = model.with_state(cache)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        config = json.loads((folder / "genai_config.json").read_text())["model"]
        self.most_tokens = config["context_length"]
        self.length = 0

    def next_token(self, tokens: list[int]) -> int:
        """Adds the tokens to the cache, and returns the likeliest to follow."""
        for start in range(0, len(tokens), MOST_TOKENS_A_CALL):
            part = tokens[start : start + MOST_TOKENS_A_CALL]
            self.length += len(part)
            mask = np.ones((1, self.length), np.int64)
            (logits,) = self.decoder(input_ids=np.array([part]), attention_mask=mask)
        return int(logits[0, -1].argmax())

    def answer(self, message: str, most_tokens: int) -> Iterator[str]:
        tokens = self.tokenizer.encode(TURN.format(message)).ids
        system = self.tokenizer.encode(SYSTEM).ids
        if len(system) + len(tokens) + most_tokens > self.most_tokens:
            print(
                f"(A message and its answer may have {self.most_tokens} tokens.)", file=sys.stderr
            )
            return
        if self.length == 0 or self.length + len(tokens) + most_tokens > self.most_tokens:
            if self.length > 0:
                print("(The chat is too long for the model, and starts anew.)", file=sys.stderr)
            self.decoder.reset()
            self.length = 0
            tokens = system + tokens
        # A token may hold only a part of a character.
        stream = DecodeStream(skip_special_tokens=True)
        token = self.next_token(tokens)
        for _ in range(most_tokens):
            if token == self.tokenizer.token_to_id("<|im_end|>"):
                return
            yield stream.step(self.tokenizer, token) or ""
            token = self.next_token([token])


def main() -> None:
    parser = argparse.ArgumentParser(description="Answers each line of the standard input.")
    parser.add_argument("folder", type=Path, help="from `export_decoders.py chat`")
    parser.add_argument("--tokens", type=int, default=256, help="the most for one answer")
    args = parser.parse_args()

    try:
        cast(TextIOWrapper, sys.stdin).reconfigure(errors="strict")
        chat = Chat(args.folder)
        while True:
            if message := input("> " if sys.stdin.isatty() else "").strip():
                for text in chat.answer(message, args.tokens):
                    print(text, end="", flush=True)
                print()
    except (EOFError, KeyboardInterrupt):
        return
    except (OSError, UnicodeError, strop.Error) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
