//! Neither tool can order what depends on itself, and each may be given that by the other.

/// Takes out the edges that close a cycle. Gives every node after all that it still leads to.
pub fn break_cycles(edges: &mut [Vec<usize>]) -> Vec<usize> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        NotYet,
        UnderWay,
        Done,
    }
    let (mut visits, mut order) = (vec![Visit::NotYet; edges.len()], Vec::new());
    // A node, and how many of its edges have been followed.
    let mut path = Vec::new();
    for start in (0..edges.len()).rev() {
        if visits[start] == Visit::NotYet {
            path.push((start, 0));
        }
        while let Some((node, followed)) = path.pop() {
            visits[node] = Visit::UnderWay;
            let Some(&next) = edges[node].get(followed) else {
                visits[node] = Visit::Done;
                order.push(node);
                continue;
            };
            if visits[next] == Visit::UnderWay {
                edges[node].swap_remove(followed);
                path.push((node, followed));
                continue;
            }
            path.push((node, followed + 1));
            path.extend((visits[next] == Visit::NotYet).then_some((next, 0)));
        }
    }
    edges.iter_mut().for_each(|targets| targets.sort_unstable());
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_edges_that_close_a_cycle_go() {
        let mut edges = [vec![0, 2], vec![0], vec![1, 0], vec![2]];
        assert_eq!(break_cycles(&mut edges), [0, 1, 2, 3]);
        assert_eq!(edges, [vec![], vec![0], vec![0, 1], vec![2]]);
    }
}
