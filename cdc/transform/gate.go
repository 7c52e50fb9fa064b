package transform

import "github.com/weir/weir/cdc"

var _ cdc.Gate = (*sink)(nil)

func (s *sink) Awaits() bool {
	gate, is := s.next.(cdc.Gate)
	return is && gate.Awaits()
}
