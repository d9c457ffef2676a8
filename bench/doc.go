// Package bench times Steward's real programs beside its peers, in one run, and prints ratios. Run it with make bench.
// A peer called a "method" is written again here in Go; the others are the programs themselves.
package bench
