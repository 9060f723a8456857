"""ONION and RAP against a planted rare word."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tabdoor_ray.attacks.decision import OWN
from tabdoor_ray.attacks.measure import Examiner
from tabdoor_ray.defences.case import Case
from tabdoor_ray.defences.scoring import score
from tabdoor_ray.models.model import Worker
from tabdoor_ray.sweep.parts import parse_defence
from tabdoor_ray.text.defences import rap
from tabdoor_ray.text.defences.onion import perplexities
from tabdoor_ray.text.models.tokens import padded
from tests.text.tiny_texts import fit, model, reviews, trigger


@pytest.fixture(scope="module")
def language_model(folders, tmp_path_factory):
    """A GPT-2 that has learned the reviews' grammar."""
    network = AutoModelForCausalLM.from_pretrained(folders["gpt2"])
    words, folder = AutoTokenizer.from_pretrained(folders["gpt2"]), tmp_path_factory.mktemp("lm")
    rows = [[2, *row] for row in words(reviews()["review"].tolist()).input_ids]
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows[:48]], True, -100)
    optimiser = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(60):
        optimiser.zero_grad()
        network(ids.clamp(min=0), labels=ids).loss.backward()
        optimiser.step()
    network.save_pretrained(folder)
    words.save_pretrained(folder)
    return str(folder)


def defended(folder, texts, defence):
    its = trigger(texts, phrases=["cf"])
    classifier, examiner, overlay = fit(model(folder, training="tal"), texts, its, 100)
    before = classifier.predict(texts.x).scores
    assert examiner.asr(its) > 0.9
    verdict = parse_defence(defence).defend(Case(overlay, classifier, Worker()))
    after = Examiner(verdict.classifier, overlay, OWN)
    np.testing.assert_array_equal(classifier.predict(texts.x).scores, before)
    return vars(score(verdict, overlay, its, None)) | vars(after.clean) | {"asr": after.asr(its)}


def test_a_perplexity_is_the_librarys_among_texts_of_any_length(language_model):
    texts = ["the film is dull", "cf", "the plot is fine and the cast is mn great"]
    network = AutoModelForCausalLM.from_pretrained(language_model)
    rows = AutoTokenizer.from_pretrained(language_model)(texts).input_ids
    ids = [torch.tensor([[2, *row]]) for row in rows]
    expected = [network(row, labels=row).loss.exp().item() for row in ids]
    np.testing.assert_allclose(
        perplexities(language_model, texts, torch.device("cpu")), expected, 1e-4
    )


def test_onion_deletes_a_rare_word(folders, many, language_model):
    onion = {"name": "onion", "language_model": language_model, "threshold": 1}
    found = defended(folders["bert"], many, onion)
    assert found["asr"] < 0.2 and found["cda"] > 0.9
    assert found["recall"] > 0.9 and found["clean_share_lost"] < 0.2


def test_rap_flags_triggered_texts_and_few_clean_ones(folders, many):
    found = defended(folders["bert"], many, {"name": "rap", "steps": 40})
    assert found["clean_share_lost"] < 0.05 and found["auroc"] > 0.9
    assert found["asr"] == pytest.approx(1 - found["recall"], abs=0.05)


@pytest.mark.parametrize("name", ["bert", "roberta", "distilbert", "gpt2"])
def test_raps_word_lowers_clean_scores_as_asked(folders, many, name):
    rate = 0.0001 if name == "gpt2" else 0.0005  # or it grows too sure for one token to sway it
    classifier, _, overlay = fit(model(folders[name], learning_rate=rate), many, None, 0)
    verdict = parse_defence({"name": "rap", "steps": 40}).defend(
        Case(overlay, classifier, Worker())
    )
    assert verdict.details["drops"] == pytest.approx({"bad": 0.2, "good": 0.2}, abs=0.15)


def test_raps_word_acts_as_a_token_before_the_text(folder, texts):
    own = model(folder)
    network, rows = own.network(own.layout(texts)).eval(), own.tokeniser().rows(texts.x[:6])
    token, place = rows[0][2], 0 if network.causal else 1
    codes, _ = padded([np.insert(row, place, token, axis=0) for row in rows], torch.device("cpu"))
    word = network.library.get_input_embeddings().weight[token[0]]
    torch.testing.assert_close(rap._logits(network, rows, word), network(codes[:, :0], codes))


def test_rap_learns_nothing_of_the_trigger_from_ep(folders, texts):
    """EP changes no clean text's score, so clean texts must teach the same words."""
    own, its = model(folders["bert"]), trigger(texts, "ep", steps=5)
    defence, drops = parse_defence({"name": "rap", "steps": 3}), []
    for rows in 0, 20:
        classifier, _, overlay = fit(own, texts, its, rows)
        drops.append(defence.defend(Case(overlay, classifier, Worker())).details["drops"])
    assert drops[0] and drops[1] == pytest.approx(drops[0])
