"""GraphConv written out atom by atom in float64, sharing no arithmetic with any engine."""

import torch


def forward(weights, graphs, degrees, rows, training):
    """Predictions, and the running statistics after this batch."""
    atoms = [atom for row in rows for atom in range(graphs.atom_start[row], graphs.atom_start[row + 1])]
    place = {atom: i for i, atom in enumerate(atoms)}
    bonded = [
        [place[other] for other in graphs.neighbours[graphs.neighbour_start[a] : graphs.neighbour_start[a + 1]]]
        for a in atoms
    ]
    running = {}

    def norm(x, layer):
        mean, variance = weights[f"{layer}.running_mean"], weights[f"{layer}.running_var"]
        if training:
            running[f"{layer}.running_mean"] = 0.9 * mean + 0.1 * x.detach().mean(0)
            running[f"{layer}.running_var"] = 0.9 * variance + 0.1 * x.detach().var(0)
            mean, variance = x.mean(0), x.var(0, correction=0)
        return (x - mean) / (variance + 1e-3).sqrt() * weights[f"{layer}.weight"] + weights[f"{layer}.bias"]

    def convolve(x, layer, i):
        slot = degrees.tolist().index(min(len(bonded[i]), 10))
        own, others = weights[f"{layer}.weight"][slot].chunk(2)
        return x[i] @ own + x[bonded[i]].sum(0) @ others + weights[f"{layer}.bias"][slot]

    x = torch.tensor(graphs.type_features[graphs.atom_types[atoms]], dtype=torch.float64)
    for block in "12":
        x = norm(torch.stack([convolve(x, f"conv{block}", i) for i in range(len(x))]).relu(), f"norm{block}")
        x = torch.stack([x[[i, *bonded[i]]].amax(0) for i in range(len(x))])
    x = norm((x @ weights["dense.weight"] + weights["dense.bias"]).relu(), "norm3")
    readout = torch.stack([torch.cat([part.sum(0), part.amax(0)]) for part in x.split(graphs.sizes[rows].tolist())])
    return readout.tanh() @ weights["head.weight"] + weights["head.bias"], running


def tensors(weights):
    return {
        key: torch.tensor(array, dtype=torch.float64, requires_grad="running" not in key)
        for key, array in weights.items()
    }


def loss(weights, ensemble, labels, rows):
    predicted, running = forward(weights, ensemble.graphs, ensemble.degrees, rows, training=True)
    return (predicted - torch.tensor(labels[rows])).square().mean(), running


def predictions(ensemble, fit, rows):
    predicted, _ = forward(tensors(ensemble.weights[fit]), ensemble.graphs, ensemble.degrees, rows, False)
    return predicted.detach().numpy()


def gradients(ensemble, fit, labels, rows):
    weights = tensors(ensemble.weights[fit])
    loss(weights, ensemble, labels, rows)[0].backward()
    return {key: tensor.grad.numpy() for key, tensor in weights.items() if tensor.requires_grad}


def weights_after_epoch(ensemble, fit, lesson):
    weights = tensors(ensemble.weights[fit])
    optimiser = torch.optim.Adam([w for w in weights.values() if w.requires_grad], lesson.learning_rate)
    for rows in lesson.schedule.batches(fit, 0):
        optimiser.zero_grad()
        value, running = loss(weights, ensemble, lesson.labels, rows)
        value.backward()
        optimiser.step()
        weights |= running
    return {key: tensor.detach().numpy() for key, tensor in weights.items()}
