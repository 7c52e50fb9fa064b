// Package contracts judges data by what it means, where a schema sees only types.
//
// A [Window] sums up a run of rows, and a [Baseline] that has learned from earlier windows says how it departs
// from them. A [Rhythm] does the same for how many rows come, and how late. [Backtest] replays a file through both.
// Match pairs the columns that have gone with those that have come.
package contracts
