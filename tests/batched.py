"""Options for a small run in each batching mode. Dropout is off, so that runs are comparable."""

NO_DROPOUT = ["--model.network.dropout", "0"]
PRECOMPUTED = ["--config", "generated/precomputed", *NO_DROPOUT, "--data.batch_size", "8"]
# The training and test sets have odd sizes, so two ranks cannot divide them evenly.
FORMS = {
    "nodes": [*PRECOMPUTED, "--data.size", "75", "--data.classes", "3", "--data.edges", "200"],
    "meta-paths": [*PRECOMPUTED, "--data", "tests.toy_typed.ToyTypedData", "--data.size", "27"],
    "graphs": [
        *("--model", "GraphClassifier", "--model.network", "GraphQUFG", *NO_DROPOUT),
        *("--data", "tests.toy_graphs.ToyGraphsData", "--data.count", "46", "--data.batch_size", "8"),
    ],
    "full": ["--model.network", "QUFG", *NO_DROPOUT, "--data", "tests.toy.ToyData", "--data.size", "27"],
}
