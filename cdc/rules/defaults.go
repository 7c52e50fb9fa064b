package rules

import "github.com/weir/weir/cdc"

var _ cdc.Defaults = (*sink)(nil)

func (s *sink) TakesDefaults(table cdc.TableName) (takes bool) {
	lake, able := s.next.(cdc.Defaults)
	s.locked(func() { takes = s.machine.PassesUnchanged(table) })
	return able && takes && lake.TakesDefaults(table)
}
