// One step of four units of an LSTM.

// Some drivers' own tanh gives NaN for large values.
vec4 squash(vec4 x) { return 2.0 * sigmoid(2.0 * x) - 1.0; }

// Takes the sums of the input, forget, cell and output gates, and gives the outputs.
vec4 lstm_step(vec4 gates[4], inout vec4 cells) {
    cells = sigmoid(gates[1]) * cells + sigmoid(gates[0]) * squash(gates[2]);
    return sigmoid(gates[3]) * squash(cells);
}
