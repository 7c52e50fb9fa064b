package main

import (
	"fmt"

	"github.com/weir/weir/coordinator"
)

// printReceipt says what will happen, and when.
func (a *app) printReceipt(receipt coordinator.Receipt, outcome string) error {
	if a.json {
		return a.printJSON(receipt)
	}
	when := "No node runs pipeline " + receipt.Pipeline + ", so this waits for the next `weir run`."
	if receipt.Running {
		when = "Follow it with `weir status`."
	}
	_, err := fmt.Fprintln(a.stdout, printable(outcome), when)
	return err
}
