package worker

import "context"

// followState keeps a copy of the stateful steps' state, by reading the runs that are new.
func (s *standby) followState(ctx context.Context) (err error) {
	if s.log == nil || s.log.Head().Number == s.stateAt {
		return nil
	}
	head := s.log.Head()
	if len(head.Derivation.State.Runs) == 0 {
		s.closeState()
		return s.Index.ReleaseState(s.Pipeline)
	}
	if s.state == nil {
		if s.state, err = s.Lake.OpenState(s.Index, s.Pipeline, nil); err != nil { // It is never written.
			return err
		}
	}
	if err = s.state.Restore(ctx, head.Derivation.State); err == nil {
		s.stateAt = head.Number
	}
	return err
}

func (s *standby) closeState() {
	if s.state != nil {
		s.state.Close()
		s.state = nil
	}
}
