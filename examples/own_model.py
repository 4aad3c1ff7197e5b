"""A model of your own under lenbeam's search: a tiny GRU that learns to sort three digits."""

import torch
from torch import nn

from lenbeam import Sampling, Translator


class Sorter(nn.Module):
    vocabulary = (*"0123456789", "<s>", "</s>", "<pad>")
    start, eos, pad = 10, 11, 12

    def __init__(self, width=48):
        super().__init__()
        self.embedding = nn.Embedding(len(self.vocabulary), width, padding_idx=self.pad)
        self.cell = nn.GRUCell(width, width)
        self.out = nn.Linear(width, len(self.vocabulary))

    def tokenize(self, text):
        return [int(digit) for digit in text if digit.isdecimal()]

    def detokenize(self, tokens):
        return "".join(self.vocabulary[token] for token in tokens)

    def encode(self, source, sizes):
        return self.embedding(source).sum(dim=1) / 3  # Padding adds nothing.

    def step(self, state, tokens):
        state = self.cell(self.embedding(tokens), state)
        return self.out(state), state

    def reorder(self, state, parents):
        return state[parents]


def train(model, steps=500):
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(steps):
        digits, ends = torch.randint(10, (64, 3)), torch.full((64, 1), model.eos)
        state = model.encode(torch.cat([digits, ends], dim=1), None)
        last, loss = torch.full((64,), model.start), 0
        for wanted in torch.cat([digits.sort().values, ends], dim=1).T:
            logits, state = model.step(state, last)
            loss, last = loss + nn.functional.cross_entropy(logits, wanted), wanted
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


if __name__ == "__main__":
    torch.manual_seed(0)
    train(model := Sorter())
    translator = Translator(model)
    for found in translator.translate(["731", "909"], length="gnmt", split=False):
        print(found.text)
    print(translator.translate(["524"], sampling=Sampling(top_p=0.5), split=False)[0].text)
