package mapping

import "github.com/weir/weir/contracts/internal/llm"

// Example is a made-up question and its answer. Without some, a small model copies the instructions.
type Example struct {
	Prompt string `json:"prompt"`
	Answer string `json:"answer"`
}

func examples() []Example {
	return []Example{
		{
			`{"incoming": {"id": "long", "age": "string"}, "expected": {"id": "long", "age": "int"}, "only_incoming": [], "only_expected": []}`,
			`{"steps": [{"cast": {"age": "int"}}]}`,
		},
		{
			`{"incoming": {"id": "long", "grams": "long"}, "expected": {"id": "long", "kilos": "decimal(9,3)"}, "only_incoming": ["grams"], "only_expected": ["kilos"]}`,
			`{"steps": [{"rename": {"grams": "kilos"}}, {"scale": {"kilos": "0.001"}}, {"cast": {"kilos": "decimal(9,3)"}}]}`,
		},
		{
			`{"incoming": {"id": "long", "color": "string"}, "expected": {"id": "long", "born": "date"}, "only_incoming": ["color"], "only_expected": ["born"]}`,
			`{"steps": []}`,
		},
		{
			`{"incoming": {"id": "long", "job": "string"}, "expected": {"id": "long", "occupation": "string"}, "only_incoming": ["job"], "only_expected": ["occupation"]}`,
			`{"steps": [{"rename": {"job": "occupation"}}]}`,
		},
		{
			`{"incoming": {"id": "long", "vendor_no": "long"}, "expected": {"id": "long", "supplier_no": "long"}, "only_incoming": ["vendor_no"], "only_expected": ["supplier_no"]}`,
			`{"steps": [{"rename": {"vendor_no": "supplier_no"}}]}`,
		},
	}
}

// opening is the chat up to the first answer.
func (r Record) opening(prompt string) []llm.Message {
	chat := []llm.Message{{Role: "system", Content: r.Instructions}}
	for _, example := range r.Examples {
		chat = append(chat, llm.Message{Role: "user", Content: example.Prompt}, llm.Message{Role: "assistant", Content: example.Answer})
	}
	return append(chat, llm.Message{Role: "user", Content: prompt})
}
