package container

import "testing"

func TestNoTwoServersShareAName(t *testing.T) {
	names := []string{"a"}
	for i := 0; len(names[i]) < 5; i++ {
		names = append(names, names[i]+"a", names[i]+"-")
	}
	seen := map[string][2]string{}
	for _, project := range names {
		for _, server := range names {
			name := Name(project, server)
			if other, taken := seen[name]; taken {
				t.Fatalf("%v and [%s %s] are both %s", other, project, server, name)
			}
			seen[name] = [2]string{project, server}
		}
	}
}
