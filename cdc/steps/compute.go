package steps

func checkSyntax(entry, _ string) *Fault {
	return faultf(entry, "use column steps", "expressions are not supported")
}

func (b *binder) filter(text string) *Fault { return checkSyntax("", text) }

func (b *binder) route([]Route) *Fault { return checkSyntax("", "") }

func (b *binder) compute(map[string]string, []string, []int) *Fault { return checkSyntax("", "") }
