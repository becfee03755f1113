"""The loss layers, against their formulas."""

import numpy as np
import pytest
from helpers import check, samples, wide

import tensorgraph as tg
from tensorgraph import Tensor, nn, ops

X, Y, Z = samples((3, 4), (3, 4), (3, 4))
x, y, z = wide([X, Y, Z])
LABELS, SIGNS, WEIGHTS = np.array([2, 0, 3]), np.sign(Y), np.array([0.5, 1, 2, 1.5], np.float32)
LOGS = x - np.log(np.exp(x).sum(1, keepdims=True))
PICKED, P, D = LOGS[range(3), LABELS], abs(Y) / 2, abs(x - y)
COSINE = (x * y).sum(1) / np.linalg.norm(x, axis=1) / np.linalg.norm(y, axis=1)
GAP = np.linalg.norm(x - y, axis=1) - np.linalg.norm(x - z, axis=1)
DICE = 1 - 2 * (x * y).sum(0) / ((x * x + y * y).sum(0) + 1e-5)

CASES = [
    (nn.L1Loss("sum"), (X, Y), D.sum()),
    (nn.MAELoss(), (X, Y), D.mean()),
    (nn.MSELoss("none"), (X, Y), D**2),
    (nn.RMSELoss(), (X, Y), np.sqrt((D**2).mean())),
    (nn.SmoothL1Loss(2.0), (X, Y), np.where(D < 2, D**2 / 4, D - 1)),
    (nn.HuberLoss("none", 2.0), (X, Y), np.where(D < 2, D**2 / 2, 2 * D - 2)),
    (nn.PoissonNLLLoss(), (X, P), (np.exp(x) - P * x).mean()),
    (nn.GaussianNLLLoss(), (X, Y, P), (np.log(P.astype(float)) + D**2 / P).mean() / 2),
    (nn.SoftmaxCrossEntropyWithLogits(True), (X, LABELS), -PICKED),
    (nn.SoftmaxCrossEntropyWithLogits(False, "mean"), (X, P), -(P * LOGS).sum(1).mean()),
    (nn.CrossEntropyLoss(Tensor(WEIGHTS), 0), (X, LABELS), -np.average(PICKED, weights=[2, 0, 1.5])),
    (nn.NLLLoss(reduction="none"), (X, LABELS), -x[range(3), LABELS]),
    (nn.BCELoss(), (P, np.ones_like(P)), -np.log(P.astype(float)).mean()),
    (nn.BCEWithLogitsLoss("none"), (X * 512, P), np.logaddexp(0, x * 512) - P * x * 512),
    (nn.KLDivLoss("batchmean"), (X, P), (P * (np.log(P.astype(float)) - x)).sum() / 3),
    (nn.FocalLoss(Tensor(WEIGHTS)), (X, LABELS[:, None]), -(WEIGHTS[LABELS] * np.expm1(PICKED) ** 2 * PICKED).mean()),
    (nn.DiceLoss(), (X[:, 0], Y[:, 0]), DICE[0]),
    (nn.MultiClassDiceLoss(None, 0, None), (X, Y), DICE[1:].sum() / 4),
    (nn.SoftMarginLoss(), (X, SIGNS), np.logaddexp(0, -x * SIGNS).mean()),
    (nn.HingeEmbeddingLoss(0.5), (X, SIGNS), np.where(SIGNS > 0, x, np.maximum(0.5 - x, 0)).mean()),
    (nn.MarginRankingLoss(0.5), (X, Z, SIGNS), np.maximum(0.5 - SIGNS * (x - z), 0).mean()),
    (nn.CosineEmbeddingLoss(), (X, Y, np.ones(3, int)), 1 - COSINE.mean()),
    (nn.TripletMarginLoss(eps=0.0, margin=2.0), (X, Y, Z), np.maximum(GAP + 2, 0).mean()),
    (nn.TripletMarginWithDistanceLoss(), (X, Y, Z), np.maximum(GAP + 1, 0).mean()),
    (nn.CTCLoss(), (X[:1], np.array([2]), np.array(1), np.array(1)), -x[0, 2]),
]


@pytest.mark.parametrize(("loss", "inputs", "want"), CASES, ids=[case[0].cls_name for case in CASES])
def test_value(loss, inputs, want, mode):
    check(loss(*map(Tensor, inputs)), want)


@pytest.mark.parametrize("loss", [nn.SoftmaxCrossEntropyWithLogits(True, "sum"), nn.FocalLoss(None, 0.5, "sum")])
def test_large_logits(loss):
    value, gradient = tg.value_and_grad(loss)(Tensor([[1e4, 0], [1e4, 0]]), Tensor([[0], [1]]))
    check(value, 1e4)
    check(gradient, [[0, 0], [1, -1]])


def test_a_loss_of_ones_own(mode):
    class Weighted(nn.loss.loss.LossBase):
        def construct(self, logits, labels):
            return self.get_loss(ops.abs(logits - labels), Tensor(WEIGHTS))

    loss = Weighted()
    check(loss(Tensor(X), Tensor(Y)), (D * WEIGHTS).mean())
    loss.reduction = "sum"
    check(loss(Tensor(X), Tensor(Y)), (D * WEIGHTS).sum())
    with pytest.raises(ValueError, match="reduction"):
        Weighted("average")
