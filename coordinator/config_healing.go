package coordinator

// Healing says what a pipeline does about a fault that it knows how to mend.
type Healing struct {
	// Autonomy is observe, propose or apply. The default is propose.
	Autonomy string `yaml:"autonomy"`
}
