package installation

// SettleOnce is one step of Settle.
var SettleOnce = settle
