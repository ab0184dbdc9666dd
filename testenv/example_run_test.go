package testenv_test

import "testing"

// This is apart from the example, which godoc shows whole only if its file has no test.
func TestExample(t *testing.T) {
	t.Run("a processor alone", replicasAgree)
	t.Run("a scenario", writeSurvivesPowerLoss)
}
