//! Why the codec gives up on an object, and the limit on nesting.

/// A value, or the end of a sentence that starts "cannot read the object:".
pub type Checked<T = ()> = Result<T, &'static str>;

macro_rules! damaged {
    ($detail:literal) => {
        Err(concat!("the message is damaged (", $detail, ")"))
    };
}
pub(super) use damaged;

pub const TRUNCATED: &str = "the message ends too soon: it is truncated or damaged";

/// Refuses nesting that would overflow the C stack or R's protection stack.
#[derive(Clone, Copy, Default)]
pub struct Depth {
    levels: u32,
    /// The lowest address that the C stack may reach.
    stack_floor: usize,
}

impl Depth {
    /// Each level takes at most three places of the 50,000 on R's protection stack.
    const DEEPEST: u32 = 10_000;

    /// Allows the stack to grow by `room` bytes from here.
    pub fn within(room: usize) -> Self {
        Self {
            levels: 0,
            stack_floor: stack_position().saturating_sub(room),
        }
    }

    #[inline]
    pub fn enter(&mut self) -> Checked {
        self.levels += 1;
        if self.levels > Self::DEEPEST {
            return Err("it is nested more than 10000 levels deep");
        }
        self.check_stack()
    }

    #[inline]
    pub fn leave(&mut self) {
        self.levels -= 1;
    }

    #[inline]
    pub fn check_stack(self) -> Checked {
        match stack_position() < self.stack_floor {
            true => Err("it is nested too deeply for the C stack (see ulimit -s)"),
            false => Ok(()),
        }
    }
}

#[inline]
fn stack_position() -> usize {
    let marker = 0u8;
    (&raw const marker) as usize
}
